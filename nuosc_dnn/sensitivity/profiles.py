"""Δχ² over one or two parameters, minimised over all the others."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nuosc_dnn.core.arrays import Array, StoredArray
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.parallel import Compute
from nuosc_dnn.core.result import Table
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.fit.intervals import Valley
from nuosc_dnn.fit.minima import Minima, minimise
from nuosc_dnn.fit.model import FitModel
from nuosc_dnn.fit.problems import MAXIMAL, make_batch
from nuosc_dnn.oscillation.parameters import Quantity, label, shown
from nuosc_dnn.sensitivity.scan import Run, Scan, check_count, parameter_values
from nuosc_dnn.sensitivity.significance import Values

# Δχ² that encloses these probabilities, for two parameters.
CONTOUR_LEVELS = {"68.3%": 2.296, "90%": 4.605, "99.73%": 11.829}

# How far the default range of a profile reaches, in σ, and that of a contour, in Δχ².
_SIGMAS_SHOWN = 4.5
_CHI2_SHOWN = 16.0


class Profile(Scan):
    """Δχ² against one parameter, as ``profile`` gives it. It is a ``Scan``, whose ``chi2`` holds the Δχ².

    Attributes:
        parameter: The name of the scanned parameter.
        values: Its value at each point.
    """

    parameter: str
    values: StoredArray

    def tables(self) -> list[Table]:
        floating = "theta23", "delta_cp", "dm31", *self.provenance.settings.get("free", ())
        others = [name for name in floating if not self.parameter.endswith(name)]
        header = (label(self.parameter), "Δχ²", *(f"fit {label(name)}" for name in others), "converged")
        rows = [
            (shown(self.parameter, value), f"{chi2:.3f}", *self.best_fit_cells(point, others))
            for point, (value, chi2) in enumerate(zip(self.values, self.chi2, strict=True))
        ]
        return [Table(f"Profile: {self.experiment}", header, rows, self.notes)]


class Contour(Scan):
    """Δχ² on a grid, as ``contour`` gives it. It is a ``Scan``, whose ``chi2[i, j]`` is at ``x_values[i]`` and
    ``y_values[j]``.

    Attributes:
        x: The name of the first parameter.
        y: The name of the second one.
        x_values: The values of the first parameter.
        y_values: The values of the second one.
    """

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

    def __init__(self, experiment: Experiment, name: str, values: Values | None) -> None:
        self.quantity = Quantity.named(name, experiment.truth.physics)
        self.parameter, self.name = self.quantity.parameter, self.quantity.parameter.name
        if self.quantity.name == "sin2_2theta23":
            raise InputError("sin2_2theta23 does not tell the octant: scan sin2_theta23")
        self.given = None if values is None else parameter_values(self.quantity, values)
        if self.given is not None and not self.parameter.period:
            solar = experiment.truth.dm21 * (self.quantity.form == "dm32")
            experiment.constraints.check(self.name, self.quantity.angle(self.given) + solar)
        self.is_standard = self.parameter not in experiment.truth.physics.own_parameters

    def _stated(self, values: Array) -> Array:
        """Turn values of the parameter into the user's quantity. Δm²32 needs no change, as the model then uses it."""
        if "sin" not in self.quantity.form:
            return values
        return self.quantity.at({self.name: np.minimum(values, MAXIMAL) if self.quantity.form == "sin2_2" else values})

    def around(self, model: FitModel, best: Array, points: int, is_logarithmic: bool) -> Array:
        """The default values: the whole circle of a phase, both octants of θ23, or a few σ around the best fit."""
        index, parameter = model.index(self.name), self.parameter
        if parameter.period:
            return np.linspace(-0.5, 0.5, points) * parameter.period
        if parameter.is_logarithmic:
            return np.geomspace(min(parameter.starts), max(parameter.starts), points)
        if is_logarithmic and parameter.is_angle and not self.is_standard:
            low, high = self._stated(np.array([0.01, MAXIMAL]))
            return np.geomspace(low, high, points)
        valley = Valley.of_asimov(model, self.name)
        if self.is_standard:
            below, above = (_SIGMAS_SHOWN * end.distance for end in valley.ends(self.name))
        else:  # χ² is seldom a parabola in new physics
            below, above = (end.distance for end in valley.ends(self.name, _SIGMAS_SHOWN**2))
        middles = [best[index], *([2 * MAXIMAL + 0.02 - best[index]] if self.name == "theta23" else [])]
        ends = np.clip([min(middles) - below, max(middles) + above], model.lower[index], model.upper[index])
        low, high = self._stated(ends)
        return np.linspace(low, high, points)

    def zoomed(self, model: FitModel, values: Array, data: Array) -> Array:
        """The same number of values, but only over the part of their range that the outermost contour can reach."""
        chi2 = minimise(model, make_batch(model, fixed={self.name: self.quantity.angle(values)}, data=data)).chi2
        inside = np.flatnonzero(chi2 < chi2.min() + _CHI2_SHOWN)
        return np.linspace(values[max(inside[0] - 1, 0)], values[min(inside[-1] + 1, len(values) - 1)], len(values))


def _grid(
    experiment: Experiment, axes: Sequence[_Axis], points: int, compute: Compute | None
) -> tuple[dict[str, Any], list[Array]]:
    check_count("points", points, 2)
    check_count("points", int(np.prod([points if axis.given is None else len(axis.given) for axis in axes])))
    by_dm32 = any(axis.quantity.form == "dm32" for axis in axes)
    run = Run(experiment.with_priors(**{axis.name: None for axis in axes}), by_dm32)
    model, data = run.model, run.model.observed()
    is_known = model.is_best_at_truth and not experiment.has_data
    best = Minima.at(model.nominal, 0.0) if is_known else minimise(model, make_batch(model, data=data))
    is_logarithmic = any(axis.parameter.is_logarithmic for axis in axes)

    def along(axis: _Axis) -> Array:
        if axis.given is not None:
            return axis.given
        wide = axis.around(model, best.parameters[0], points, is_logarithmic)
        return axis.zoomed(model, wide, data) if len(axes) > 1 and not is_logarithmic else wide

    values = list(map(along, axes))
    mesh = np.meshgrid(*values, indexing="ij")
    fixed = {axis.name: axis.quantity.angle(grid.ravel()) for axis, grid in zip(axes, mesh, strict=True)}
    minima = minimise(model, make_batch(model, fixed=fixed, data=data), compute)
    lowest = min(best.chi2[0], minima.chi2.min())
    notes = model.notes_on_data(best.parameters[0])
    if experiment.has_data or lowest > 1e-3:
        notes.insert(
            0, f"Fitted to {'the given' if experiment.has_data else 'Asimov'} data, whose lowest χ² is {lowest:.3f}."
        )
    return run.fields(minima._replace(chi2=minima.chi2 - lowest), mesh[0].shape, notes), values


def profile(
    experiment: Experiment,
    parameter: str,
    values: Values | None = None,
    *,
    points: int = 41,
    compute: Compute | None = None,
) -> Profile:
    """Compute Δχ² against one parameter, with the other free parameters fitted anew at each of its values.

    The fits use the experiment's data, or Asimov data if it has none. The scanned parameter's own Gaussian prior is
    dropped. Δχ² is counted from the best fit.

    Args:
        experiment: The experiment, as ``load_experiment`` gives it.
        parameter: The name of a parameter, such as ``theta23``, or of a quantity such as ``sin2_theta23`` or ``dm32``.
        values: The values to scan. By default a range is chosen that shows the allowed region.
        points: The number of values, if ``values`` is not given.
        compute: Where the work runs: a ``Compute``, a number of threads or a dask client. By default it uses all cores.

    >>> import nuosc_dnn as nd
    >>> nd.profile(nd.load_experiment("dune"), "delta_cp", ["-90deg", "-45deg"]).chi2.round().tolist()
    [0.0, 13.0]
    """
    fields, (scanned,) = _grid(experiment, [_Axis(experiment, parameter, values)], points, compute)
    return Profile(**fields, parameter=parameter.lower(), values=scanned)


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
    """Compute Δχ² on a grid of two parameters, from which their confidence regions can be drawn.

    The other free parameters are fitted at each point, to the experiment's data, or to Asimov data if it has none. The
    Gaussian priors of the two scanned parameters are dropped.

    Args:
        experiment: The experiment, as ``load_experiment`` gives it.
        x: The name of the first parameter, or of a quantity such as ``sin2_theta23``.
        y: The name of the second one.
        x_values: The values of ``x``. By default a range is chosen that shows the allowed region.
        y_values: The values of ``y``, with the same default.
        points: The number of values on an axis for which none are given.
        compute: Where the work runs: a ``Compute``, a number of threads or a dask client. By default it uses all cores.

    >>> import nuosc_dnn as nd
    >>> nd.contour(nd.load_experiment("dune"), "sin2_theta23", "dm32", points=3).chi2.shape
    (3, 3)
    """
    axes = _Axis(experiment, x, x_values), _Axis(experiment, y, y_values)
    if axes[0].parameter == axes[1].parameter:
        raise InputError(f"a contour needs two different parameters, not {x} and {y}")
    fields, (along_x, along_y) = _grid(experiment, axes, points, compute)
    return Contour(**fields, x=x.lower(), y=y.lower(), x_values=along_x, y_values=along_y)
