"""Where a parameter's profile first reaches a given Δχ², on either side of the best fit."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.fit.crossing import first_crossing
from nuosc_dnn.fit.minima import Minima, minimise
from nuosc_dnn.fit.model import Cost, FitModel
from nuosc_dnn.fit.problems import Batch, make_batch

_SAME_MINIMUM = 2e-4  # two fits whose √Δχ² differs by less than this have found the same minimum
_SAME_SHAPE = 0.2  # a change of ln(exposure) over which the shape of a profile stays the same
_UNBOUNDED = 1000  # steps, after which a parameter without bounds counts as unconstrained


class End(NamedTuple):
    """One end of an interval. An open one is the end of the parameter's range, where Δχ² is still below the level.

    ``slope`` is that of the profile there, dχ²/d(parameter), and ``exposure`` is the one at which it was found. As far
    as is known, the distance goes as the exposure to the power ``shrinking``.
    """

    distance: float
    is_open: bool
    minimum: Minima
    slope: float
    exposure: float
    shrinking: float = -0.5

    def expected_at(self, exposure: float, level: float) -> tuple[float, float | None]:
        """The likely distance at another exposure and, if known, the power of the distance with which √Δχ² grows."""
        is_alike = 0 < abs(math.log(exposure / self.exposure)) < _SAME_SHAPE
        power = abs(self.slope) * self.distance / (2 * level)
        return self.distance * (exposure / self.exposure) ** self.shrinking, power if is_alike else None

    def after(self, earlier: "End") -> "End":
        """With the ``shrinking`` that this end and an earlier one show."""
        change = math.log(self.exposure / earlier.exposure)
        if abs(change) < 0.01 or not earlier.distance:
            return self._replace(shrinking=earlier.shrinking)
        return self._replace(shrinking=min(max(math.log(self.distance / earlier.distance) / change, -1.0), 0.0))


class Valley(NamedTuple):
    """A best fit, from which profiles are followed. ``problem`` holds the keywords of ``make_batch`` for it."""

    model: FitModel
    best: Array
    chi2: float
    problem: dict[str, Any]

    @classmethod
    def of_asimov(cls, model: FitModel, name: str, exposure: float = 1.0) -> "Valley":
        """The best fit to Asimov data, without the prior on the parameter that is to be profiled."""
        if model.names[model.index(name)] != name:
            raise InputError(
                f"intervals are those of the parameters themselves: ask for {model.names[model.index(name)]}"
            )
        problem: dict[str, Any] = {"data": model.asimov, "exposure": exposure, "freed": [name]}
        if model.is_best_at_truth:
            return cls(model, model.nominal, 0.0, problem)
        found = minimise(model, make_batch(model, **problem))
        return cls(model, found.parameters[0], found.chi2[0], problem)

    def _parabolic_error(self, index: int) -> float:
        """The parameter's error if χ² were a parabola, which is the first guess for the ends of its interval."""
        objective, steps = make_batch(self.model, **self.problem).objective(0), self.model.space.steps
        units = steps * (objective.lower < objective.upper)
        curvature = Cost(self.model, objective).expansion(self.best)[2]
        # A weak prior on everything keeps a flat direction from making the matrix singular.
        scaled = curvature * np.outer(units, units) / 2 + np.eye(len(steps)) * 16
        return float(steps[index] * np.sqrt(np.linalg.inv(scaled)[index, index]))

    def _room(self, index: int, side: int) -> float:
        """How far the parameter can move from the best fit: down if ``side`` is −1, and up if it is 1."""
        parameter, at = self.model.parameters[index], float(self.best[index])
        room = abs((self.model.upper if side > 0 else self.model.lower)[index] - at)
        if parameter.name == "dm31" and side * at < 0:
            return min(room, abs(at))
        return (
            min(room, parameter.period / 2 or math.inf)
            if room < math.inf or parameter.period
            else _UNBOUNDED * parameter.step
        )

    def ends(
        self, name: str, level: float = 1.0, near: Sequence[End] | None = None, is_local: bool = False
    ) -> tuple[End, End]:
        """The two ends of the interval in which Δχ² stays under ``level``, below and above the best fit.

        ``near`` are the ends in a similar model, whose minima are then followed. Without them, the minimum is followed
        outward from the best fit and, unless the interval ``is_local``, checked by a search from all starts. A minimum
        that is followed is never below the global one, so no earlier crossing can be missed that way.
        """
        model, exposure = self.model, self.problem.get("exposure", 1.0)
        index = model.names.index(name)
        is_known = near is not None and not any(each.is_open and each.distance for each in near)
        parabolic = 0.0 if is_known else self._parabolic_error(index) * math.sqrt(level)

        def end(side: int, earlier: End | None) -> End:
            followed = earlier if is_known else None
            minima = [followed.minimum] if followed else []

            def problem(distance: float) -> Batch:
                fixed = {**self.problem.get("fixed", {}), name: self.best[index] + side * distance}
                keywords: dict[str, Any] = self.problem | {"fixed": fixed}
                return make_batch(model, **keywords)

            def reached(distance: float, search: bool = False) -> float:
                batch, start = problem(distance), minima[-1].parameters if minima else self.best[None]
                minima.append(minimise(model, batch if search else batch.starting_at(start, model.first_density)))
                return math.sqrt(max(minima[-1].chi2[0] - self.chi2, 0) / level)

            room = self._room(index, side)
            if room < 1e-9 * model.space.steps[index]:
                return End(0.0, True, Minima.at(self.best, self.chi2), 0.0, exposure)
            guess, power = followed.expected_at(exposure, level) if followed else (parabolic, None)
            distance = first_crossing(reached, guess, room, 1.4, power)
            if distance and not (earlier or is_local) and reached(distance, search=True) < 1 - _SAME_MINIMUM:
                distance = first_crossing(partial(reached, search=True), distance, room, growth=1.4)
            objective = problem(distance or room).objective(0)
            cost = Cost(model, objective, np.arange(len(self.best)) == index)
            slope = cost.gradient(minima[-1].parameters[0], [index])[index]
            found = End(distance or room, distance is None, minima[-1], slope, exposure)
            return found.after(followed) if followed else found

        return end(-1, near[0] if near else None), end(1, near[1] if near else None)
