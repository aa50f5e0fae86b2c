"""Δχ² over one or two parameters, minimised over all the others."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nuosc_dnn.core.arrays import Array, StoredArray
from nuosc_dnn.core.errors import InputError, unknown_name
from nuosc_dnn.core.parallel import Compute
from nuosc_dnn.core.result import Table
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.fit.likelihood import Likelihood
from nuosc_dnn.fit.minima import minimise
from nuosc_dnn.fit.problems import MAXIMAL, pose
from nuosc_dnn.oscillation.parameters import DELTA_CP, DM21, DM31, NAMES, THETA23, TWINS, index_of, label
from nuosc_dnn.sensitivity.precision import interval_ends
from nuosc_dnn.sensitivity.scan import Run, Scan, check_count, parameter_values, shown
from nuosc_dnn.sensitivity.significance import Values

# Δχ² that encloses these probabilities, for two parameters.
CONTOUR_LEVELS = {"68.3%": 2.296, "90%": 4.605, "99.73%": 11.829}

_SIGMAS_SHOWN = 4.5
_CHI2_SHOWN = 16.0


class Profile(Scan):
    parameter: str
    values: StoredArray

    def tables(self) -> list[Table]:
        others = [name for name in ("theta23", "delta_cp", "dm31") if name != self.parameter]
        header = (label(self.parameter), "Δχ²", *(f"fit {label(name)}" for name in others), "converged")
        rows = [
            (shown(self.parameter, value), f"{chi2:.3f}", *self.best_fit_cells(point, others))
            for point, (value, chi2) in enumerate(zip(self.values, self.chi2, strict=True))
        ]
        return [Table(f"Profile: {self.experiment}", header, rows, self.notes)]


class Contour(Scan):
    """``chi2[i, j]`` is at ``x_values[i]`` and ``y_values[j]``."""

    x: str
    y: str
    x_values: StoredArray
    y_values: StoredArray

    def tables(self) -> list[Table]:
        def extent(name: str, values: Array) -> str:
            return f"{shown(name, values.min())} to {shown(name, values.max())}" if values.size else "none"

        rows = [
            (
                name,
                f"{level:.2f}",
                extent(self.x, self.x_values[inside.any(axis=1)]),
                extent(self.y, self.y_values[inside.any(axis=0)]),
            )
            for name, level in CONTOUR_LEVELS.items()
            for inside in [self.chi2 < level]
        ]
        header = ("region", "Δχ²", label(self.x), label(self.y))
        return [Table(f"Grid points inside each contour: {self.experiment}", header, rows, self.notes)]


class _Axis:
    """A scanned parameter, under the name that the user chose for it."""

    def __init__(self, name: str, values: Values | None) -> None:
        if name not in NAMES and name not in TWINS:
            raise unknown_name("parameter", name, [*NAMES, *TWINS])
        self.name, self.index = name, index_of(TWINS.get(name, name))
        self.given = None if values is None else parameter_values(name, values)

    def in_fit(self, values: Array) -> Array:
        return np.arcsin(np.sqrt(values)) if self.name.startswith("sin2_") else values

    def around(self, likelihood: Likelihood, best: Array, points: int) -> Array:
        """The whole circle of δCP, both octants of θ23, and otherwise a few σ around the best fit."""
        index = self.index
        if index == DELTA_CP:
            return np.linspace(-np.pi, np.pi, points)
        below, above = (_SIGMAS_SHOWN * end.distance for end in interval_ends(likelihood, index))
        middles = [best[index], *([2 * MAXIMAL + 0.02 - best[index]] if index == THETA23 else [])]
        ends = np.clip([min(middles) - below, max(middles) + above], likelihood.lower[index], likelihood.upper[index])
        low, high = np.sin(ends) ** 2 if self.name.startswith("sin2_") else ends
        return np.linspace(low, high, points)

    def zoomed(self, likelihood: Likelihood, values: Array, data: Array) -> Array:
        """As many values, over the part of their range that the outermost contour can reach."""
        chi2 = minimise(likelihood, pose(likelihood, fixed={self.index: self.in_fit(values)}, data=data)).chi2
        inside = np.flatnonzero(chi2 < chi2.min() + _CHI2_SHOWN)
        return np.linspace(values[max(inside[0] - 1, 0)], values[min(inside[-1] + 1, len(values) - 1)], len(values))


def _grid(
    experiment: Experiment, axes: Sequence[_Axis], points: int, compute: Compute | None
) -> tuple[dict[str, Any], list[Array]]:
    check_count("points", points, 2)
    check_count("points", int(np.prod([points if axis.given is None else len(axis.given) for axis in axes])))
    by_dm32 = any(axis.name == "dm32" for axis in axes)
    run = Run(experiment.with_priors(**{NAMES[axis.index]: None for axis in axes}), by_dm32)
    likelihood, data = run.likelihood, run.likelihood.observed()
    best = minimise(likelihood, pose(likelihood, data=data))

    def along(axis: _Axis) -> Array:
        if axis.given is not None:
            return axis.given
        wide = axis.around(likelihood, best.parameters[0], points)
        return axis.zoomed(likelihood, wide, data) if len(axes) > 1 else wide

    values = list(map(along, axes))
    mesh = np.meshgrid(*values, indexing="ij")
    fixed = {axis.index: axis.in_fit(grid.ravel()) for axis, grid in zip(axes, mesh, strict=True)}
    minima = minimise(likelihood, pose(likelihood, fixed=fixed, data=data), compute)
    minima.parameters[:, DM31] += by_dm32 * minima.parameters[:, DM21]
    lowest = min(best.chi2[0], minima.chi2.min())
    notes = [f"Fitted to the given data, whose lowest χ² is {lowest:.3f}."] if experiment.has_data else []
    return run.fields(minima._replace(chi2=minima.chi2 - lowest), mesh[0].shape, notes), values


def profile(
    experiment: Experiment,
    parameter: str,
    values: Values | None = None,
    *,
    points: int = 41,
    compute: Compute | None = None,
) -> Profile:
    """Δχ² at each value of the parameter, whose own prior is dropped; for the experiment's data, or Asimov data."""
    fields, (scanned,) = _grid(experiment, [_Axis(parameter, values)], points, compute)
    return Profile(**fields, parameter=parameter, values=scanned)


def contour(
    experiment: Experiment,
    x: str,
    y: str,
    x_values: Values | None = None,
    y_values: Values | None = None,
    *,
    points: int = 41,
    compute: Compute | None = None,
) -> Contour:
    """Δχ² on a grid of two parameters, whose own priors are dropped; for the experiment's data, or else Asimov data."""
    if TWINS.get(x, x) == TWINS.get(y, y):
        raise InputError(f"a contour needs two different parameters, not {x} and {y}")
    fields, (along_x, along_y) = _grid(experiment, [_Axis(x, x_values), _Axis(y, y_values)], points, compute)
    return Contour(**fields, x=x, y=y, x_values=along_x, y_values=along_y)
