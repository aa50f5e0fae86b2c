"""χ² as a cost function for the user's own minimiser or sampler."""

from collections.abc import Sequence
from typing import Any

import iminuit.cost
import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError, unknown_name
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.fit.minima import solve
from nuosc_dnn.fit.model import Cost, FitModel
from nuosc_dnn.fit.problems import make_batch


class Likelihood(iminuit.cost.Cost):
    """χ² = −2 ln L of an experiment's data, or of its Asimov data, with the priors and with an exact gradient.

    Call it with one number for each of ``names``, with one vector of them, or with some of them by name. It adds to
    iminuit's other costs with ``+``, and can be pickled. Each thread needs a copy of its own.

    Args:
        experiment: The experiment, as ``load_experiment`` gives it. Its fixed parameters are not among ``names``.
        profiled: Whether each call minimises over the nuisance parameters and the density, so that only the
            oscillation parameters remain. A call then takes about ten times as long.
        systematics: Whether the systematic uncertainties are on.

    Attributes:
        names: The names of the free parameters, in the order in which a call takes them.
        start: The true value of each, by name.
        bounds: The lowest and the highest value of each, in order, as scipy takes them.
        scales: Roughly the error of each if the others are held, in order. Minimisers work best in these units.

    >>> import iminuit, nuosc_dnn as nd
    >>> cost = nd.Likelihood(nd.load_experiment("dune"))
    >>> cost(theta23=0.8) > 10
    True
    >>> iminuit.Minuit(cost, **cost.start).migrad().valid
    True
    """

    def __init__(self, experiment: Experiment, *, profiled: bool = False, systematics: bool = True) -> None:
        self._arguments, self._is_profiled = (experiment, profiled, systematics), profiled
        self._model = model = FitModel(experiment, systematics)
        self._batch = make_batch(model, data=model.observed())
        objective = self._batch.objective(0)
        is_free = objective.lower < objective.upper
        self._indices = np.flatnonzero(is_free[: model.first_density if profiled else None])
        self._point, self._cost = np.clip(model.nominal, objective.lower, objective.upper), Cost(model, objective)
        self.names = tuple(model.names[index] for index in self._indices)
        self.start = dict(zip(self.names, self._point[self._indices].tolist(), strict=True))
        self.bounds = [(float(model.lower[index]), float(model.upper[index])) for index in self._indices]
        curvature = np.diag(self._cost.expansion(self._point)[2])
        self.scales = ((curvature / 2 + model.space.steps**-2) ** -0.5)[self._indices]
        self._latest: dict[bytes, Array] = {}
        # Minuit loses precision between limits that are far wider than a parameter's error.
        limits = (
            ends if ends[1] - ends[0] < 100 * model.space.steps[index] else None
            for index, ends in zip(self._indices, self.bounds, strict=True)
        )
        super().__init__(dict(zip(self.names, limits, strict=True)), 0)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, self._arguments

    def __call__(self, *values: Any, **named: float) -> float:
        return self._value(self._vector(values, named))

    def grad(self, *values: Any, **named: float) -> Array:
        """Compute the derivative of χ² by each of ``names``.

        Args:
            values: One number for each of ``names``, or one vector of them.
            named: Some of the parameters by name, instead. The others then have their true values.

        >>> import nuosc_dnn as nd
        >>> cost = nd.Likelihood(nd.load_experiment("dune"))
        >>> bool(cost.grad(theta23=0.9)[cost.names.index("theta23")] > 0)
        True
        """
        return self._grad(self._vector(values, named))

    def _vector(self, values: tuple[Any, ...], named: dict[str, float]) -> Any:
        if not values:
            if unknown := named.keys() - self.start.keys():
                raise unknown_name("free parameter", min(unknown), self.names)
            return list((self.start | named).values())
        vector = np.ravel(values[0]) if len(values) == 1 else values
        if named or len(vector) != len(self.names):
            raise InputError(
                f"give all {len(self.names)} parameters in order, or some by name: {', '.join(self.names)}"
            )
        return vector

    def _whole(self, values: Sequence[float]) -> Array:
        """The model's whole parameter vector: these values, the fixed ones, and the profiled ones at their minimum."""
        point = self._point.copy()
        point[self._indices] = values
        if not self._is_profiled:
            return point
        if point.tobytes() not in self._latest:
            lower, upper = self._batch.lower.copy(), self._batch.upper.copy()
            lower[:, self._indices] = upper[:, self._indices] = values
            batch = self._batch._replace(lower=lower, upper=upper, starts=point[None, None], is_global=False)
            self._latest = {point.tobytes(): solve(self._model, batch).parameters[0]}
        return self._latest[point.tobytes()]

    def _value(self, args: Sequence[float]) -> float:
        return self._cost(self._whole(args))

    def _grad(self, args: Sequence[float]) -> Array:
        return self._cost.gradient(self._whole(args), self._indices)[self._indices]

    def _has_grad(self) -> bool:
        return True

    def _ndata(self) -> int:
        """The bins and the priors, so that iminuit counts the degrees of freedom rightly."""
        return self._model.fitted_bins + int(self._model.has_prior[self._indices].sum())


def _restored(experiment: Experiment, profiled: bool, systematics: bool) -> Likelihood:
    return Likelihood(experiment, profiled=profiled, systematics=systematics)
