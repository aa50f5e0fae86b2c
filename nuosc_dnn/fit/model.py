"""An experiment prepared for fits: its parameters, their priors and bounds, and its compiled forward model."""

import math
import threading
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numba import int64
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.kernels import Hook, address_of
from nuosc_dnn.core.parallel import fingerprint
from nuosc_dnn.core.parameter import Parameter
from nuosc_dnn.core.structs import Struct
from nuosc_dnn.experiment.dataset import Modifier, Sample
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.fit.custom import CustomTerms, ExternalTerms
from nuosc_dnn.fit.descent import Space
from nuosc_dnn.fit.energy_shifts import add_calibration, add_rebinned
from nuosc_dnn.fit.layout import FORMS, PRIOR, STRIP, Layout, density_names, lay_out, statistic_of
from nuosc_dnn.fit.prediction import Scratch, add_cell_effects
from nuosc_dnn.fit.statistic import Objective, Objectives, evaluate
from nuosc_dnn.oscillation.dual import LANES
from nuosc_dnn.oscillation.parameters import Parameters, Quantity, wrap_phase
from nuosc_dnn.oscillation.physics import DENSITY_SCALE, STANDARD
from nuosc_dnn.oscillation.table import DENSITY, NONE

MOST_NUISANCES = 1000
DM31_RANGE = (1.5e-3, 3.5e-3)  # of |Δm²31| in eV², which fits search unless it has bounds

_RESOLVED_RATIO = 1500.0  # km/GeV, where the second dip of νμ disappearance lies
_MOST_STARTS = 200  # along Δm²31, in each ordering
_SHALLOWEST_ALIAS = 0.01  # in χ²
_NO_OBJECTIVES = Struct(Objectives.of(np.zeros((6, 0))))


def _reach(modifier: Modifier) -> float:
    """How far the modifier's parameter can move before χ² stops being a parabola."""
    if modifier.acts_on == "globes_energy":
        return 0.05
    if modifier.acts_on == "response":
        return max(1.0, 3 * modifier.parameter.width)
    size = float(np.abs(modifier.shape).max()) or 1.0
    return 0.1 / size if modifier.acts_on == "energy" else max(1.0, 1 / size)


def _nuisances(samples: list[Sample], systematics: bool, taken: Iterable[str]) -> tuple[list[Parameter], set[str]]:
    """The nuisance parameters, each with its step, and the names of those whose χ² has a kink at zero."""
    found: dict[str, Parameter] = {}
    reaches: dict[str, float] = {}
    kinked, seen = set(), set()

    def add(nuisance: Parameter, reach: float) -> None:
        if nuisance.name in taken or nuisance.name.startswith(DENSITY_SCALE.name):
            raise InputError(f"the systematic {nuisance.name!r} has the name of a fit parameter: rename it")
        if (known := found.setdefault(nuisance.name, nuisance)) is not nuisance and known != nuisance:
            raise InputError(f"the systematic {known.name!r} has two errors, {known.width} and {nuisance.width}")
        reaches[nuisance.name] = min(reaches.get(nuisance.name, math.inf), reach)

    for sample in samples:
        statistic = statistic_of(sample, systematics)
        for nuisance in statistic.parameters if statistic.kind == "custom" else ():
            add(nuisance, 1.0)
        for channel in sample.channels if statistic.kind in ("binned", "summed") else ():
            for modifier in channel.modifiers:
                if modifier.is_on == systematics and (key := (id(modifier.parameter), id(modifier.shape))) not in seen:
                    seen.add(key)
                    add(modifier.parameter, _reach(modifier))
                if modifier.is_on == systematics and modifier.acts_on == "globes_energy":
                    kinked.add(modifier.parameter.name)
    if len(found) > MOST_NUISANCES:
        raise InputError(f"{len(found)} nuisance parameters are more than the limit of {MOST_NUISANCES}")
    steps = (min(20 * each.width or 1.0, reaches[name]) for name, each in found.items())
    stepped = (
        replace(each, step=step if step < math.inf else 1.0) for each, step in zip(found.values(), steps, strict=True)
    )
    return list(stepped), kinked


class _Workspaces(threading.local):
    """Each thread's own workspaces, by their lanes. They hold addresses, so a copy for another process is empty."""

    def __init__(self) -> None:
        self.by_lanes: dict[tuple[int, ...], Workspace] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _Workspaces, ()


class FitModel:
    """χ² over the oscillation model's parameters, then the density scales, then the nuisances: see ``names``.

    Data are every bin of every sample, in order. Only the bins in the samples' energy windows count. A prior is on one
    of ``quantities``, in whose terms its center and its width are given. With ``by_dm32``, the place of Δm²31 in every
    parameter vector holds Δm²32.
    """

    def __init__(self, experiment: Experiment, systematics: bool = True, by_dm32: bool = False) -> None:
        self.experiment, self.systematics, self.by_dm32 = experiment, systematics, by_dm32
        self.physics, constraints = experiment.truth.physics, experiment.constraints
        self.samples = [sample for dataset in experiment.datasets for sample in dataset.samples]
        self.statistics = [statistic_of(sample, systematics) for sample in self.samples]
        ends = np.cumsum([len(sample) for sample in self.samples])
        self.spans = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]

        nuisances, kinked = _nuisances(self.samples, systematics, self.physics.names)
        self._densities = density_names(experiment.datasets)
        densities = [replace(DENSITY_SCALE, name=name) for name in dict.fromkeys(self._densities)]
        self.parameters = [*self.physics.parameters, *densities, *nuisances]
        self.names = [each.name for each in self.parameters]
        self.first_density, self.first_nuisance = len(self.physics.names), len(self.names) - len(nuisances)
        self.nominal = np.concatenate([experiment.truth.as_array(), np.ones(len(densities)), np.zeros(len(nuisances))])

        self.quantities = [Quantity(each.name, each) for each in self.parameters]
        self.widths = np.array([each.width for each in self.parameters])
        self.lower, self.upper = np.array([each.bounds for each in self.parameters], float).T.copy()
        self._stated_centers = np.array([math.nan] * self.first_nuisance + [each.center for each in nuisances])
        for index in range(len(STANDARD.names), self.first_density):  # new physics is fixed unless it is freed
            is_free = self.names[index] in constraints.free
            self.widths[index] = math.inf if is_free else np.nan_to_num(self.widths[index], posinf=0)
        for name, width in experiment.priors.items():
            quantity = Quantity.named(name, self.physics, has_density=True)
            for index in self._indices(quantity.parameter.name):
                self.quantities[index], self.widths[index] = quantity, width
                self._stated_centers[index] = constraints.centers.get(name, math.nan)
        for index, parameter in enumerate(self.physics.parameters):
            if parameter.phase and self.widths[self.index(parameter.phase)] == math.inf and self.nominal[index] >= 0:
                self.lower[index] = max(self.lower[index], 0)
        for name, bounds in constraints.bounds.items():
            self.lower[self._indices(name)], self.upper[self._indices(name)] = bounds
        self.inverse_widths = np.divide(1, self.widths, out=np.zeros_like(self.widths), where=self.widths > 0)

        dm21, dm31 = self.index("dm21"), self.index("dm31")
        priors = [
            (FORMS.index("dm31" if each.name == "dm31" else each.form), each.parameter.period * (each.form == "plain"))
            for each in self.quantities
        ]
        self.layout, self.flights = lay_out(experiment.datasets, self.physics, self.names, systematics)
        self.layout = self.layout._replace(priors=np.array(priors, PRIOR), dm21=dm21, dm31=dm31, by_dm32=by_dm32)
        self.nominal[dm31] -= by_dm32 * self.nominal[dm21]
        has_custom = any(statistic.kind == "custom" for statistic in self.statistics)
        self.custom = CustomTerms(experiment, systematics, self.names, self.oscillation_at) if has_custom else None
        steps = np.array([each.step for each in self.parameters])
        steps[dm31] = min(steps[dm31], self._dm31_period / 4) if len(self.dm31_starts) else steps[dm31]
        self.space = Space(
            steps,
            np.array([name in kinked for name in self.names], float),
            np.array([each.period for each in self.parameters], float),
            np.array([each.is_logarithmic for each in self.parameters], float),
        )

    def _indices(self, name: str) -> list[int]:
        """What is said of the density scale holds for that of every detector."""
        return (
            list(range(self.first_density, self.first_nuisance)) if name == DENSITY_SCALE.name else [self.index(name)]
        )

    def index(self, name: str) -> int:
        """The place of an oscillation parameter, under any of its names."""
        return self.physics.names.index(Quantity.named(name, self.physics).parameter.name)

    def centers_for(self, truths: Array, is_stated: bool = True) -> Array:
        """The centers of the priors, for each row of true parameters: the truth, unless the user has stated one."""
        centers = np.array(truths, ndmin=2)
        centers[:, self.layout.dm31] += self.by_dm32 * centers[:, self.layout.dm21]
        values = dict(zip(self.physics.names, centers.T.copy(), strict=False))
        for index, quantity in enumerate(self.quantities[: self.first_density]):
            centers[:, index] = quantity.at(values)
        return np.where(np.isnan(self._stated_centers) | (not is_stated), centers, self._stated_centers)

    @cached_property
    def is_best_at_truth(self) -> bool:
        """Whether Asimov data are sure to fit best at their truth, so that no fit is needed to know the lowest χ²."""
        constraints = self.experiment.constraints
        return not (constraints.centers or constraints.bounds or constraints.external)

    @cached_property
    def _dm31_period(self) -> float:
        """The change of Δm²31 that turns the oscillation once, at the L / E that a fifth of the events exceed."""
        flights, layout = self.flights, self.layout
        events = np.bincount(
            layout.strip_rows, np.abs(layout.strip_weights).reshape(-1, STRIP) @ np.ones(STRIP), flights.rows
        )
        ratios, ends = np.zeros(flights.rows), np.append(0, flights.lengths.cumsum())
        for flight in flights.records:
            energies = flights.energies[flight["first_energy"] : flight["end_energy"]]
            for row in flight["rows"][flight["rows"] != NONE]:
                ratios[row : row + len(energies)] = (ends[flight["end_layer"]] - ends[flight["first_layer"]]) / energies
        for mean in flights.means.records:  # the broad resolution of averaged cells hides all but their slow phases
            ratios[mean["first_row"] :][: mean["cells"]] = _RESOLVED_RATIO
        # A near detector's many events must not hide those of a far one, so rows without a phase do not count.
        events[ratios < 100] = 0
        ratio = np.quantile(ratios, 0.8, weights=events, method="inverted_cdf") if events.any() else 0.0
        if self.custom:  # whose samples have no strips
            cells = (dataset.cells for dataset in self.experiment.datasets)
            ratio = max(ratio, *(each.baseline / np.quantile(each.energies, 0.2) for each in cells))
        return 2 * math.pi / (2.534 * ratio) if ratio else math.inf

    @cached_property
    def dm31_starts(self) -> Array:
        """Values of |Δm²31| from which fits must start to find its global minimum; none if it has only one valley."""
        dm31 = self.layout.dm31
        truth, bounds = abs(self.nominal[dm31]), np.abs([self.lower[dm31], self.upper[dm31]])
        low, high = min(DM31_RANGE[0], truth), max(DM31_RANGE[1], truth)
        if bounds.max() < self.parameters[dm31].bounds[1]:
            low, high = max(bounds.min() * (self.lower[dm31] * self.upper[dm31] > 0), 0.1 * bounds.max()), bounds.max()
        if max(high - truth, truth - low) < self._dm31_period / 2:
            return np.empty(0)
        starts = np.linspace(low, high, min(math.ceil(3 * (high - low) / self._dm31_period) + 1, _MOST_STARTS))
        # The energy resolution may wash the aliases out. χ² then rises all the way on both sides of the truth.
        points = np.tile(self.nominal, (len(starts), 1))
        points[:, dm31] = np.copysign(starts, self.nominal[dm31])
        chi2 = 4 * ((np.sqrt(self.expected(points)) - np.sqrt(self.asimov)) ** 2).sum(axis=1)
        sides = chi2[starts > truth], chi2[starts < truth][::-1]
        has_aliases = any((np.diff(side) < -_SHALLOWEST_ALIAS).any() for side in sides)
        return starts if has_aliases else np.empty(0)

    @property
    def saturation(self) -> Array:
        """The saturation of every bin of the data, which ``statistic`` explains."""
        return np.concatenate([np.broadcast_to(sample.saturation, len(sample)) for sample in self.samples])

    @property
    def fitted_bins(self) -> int:
        """How many counts enter χ²."""
        counts = ({"ignored": 0, "summed": 1}.get(statistic.kind) for statistic in self.statistics)
        pairs = zip(counts, self.samples, strict=True)
        return sum(int(sample.is_fitted.sum()) if count is None else count for count, sample in pairs)

    @property
    def has_prior(self) -> NDArray[np.bool_]:
        """For each parameter. A user's χ² function adds those of its own nuisances, as it would in GLoBES."""
        pairs = (pair for each in self.statistics for pair in zip(each.parameters, each.errors, strict=False))
        named = {parameter.name for parameter, error in pairs if error > 0}
        external = (name for pair in self.experiment.constraints.external for name in pair[0].quantities)
        named |= {self.names[self.index(name)] for name in external}
        return np.isfinite(self.widths) | np.isin(self.names, list(named))

    @property
    def is_repeatable(self) -> bool:
        """Whether ``identity`` covers all that fits depend on, which it cannot where the user's code has a part."""
        return not (self.custom or self.physics.has_user_code or self.experiment.constraints.external)

    def identity(self, *more: object) -> str:
        """A hash for checkpoints."""
        own = self.layout, self.flights, self.space, self.widths, self.lower, self.upper, self._stated_centers
        return fingerprint(repr(self.physics), *own, self.dm31_starts, *more)

    def values_at(self, point: Array) -> dict[str, float]:
        """Every parameter by name, with phases within half a turn of zero."""
        values = {
            each.name: float(wrap_phase(value, each.period) if each.period else value)
            for each, value in zip(self.parameters, point, strict=True)
        }
        return values | {"dm31": values["dm31"] + self.by_dm32 * values["dm21"]}

    def oscillation_at(self, point: Array) -> tuple[Parameters, list[float]]:
        """What ``rates`` takes at a parameter vector: the oscillation parameters, and each dataset's density scale."""
        values = self.values_at(point)
        parameters = self.experiment.truth.updated({name: values[name] for name in self.physics.names})
        return parameters, [values[name] for name in self._densities]

    def point(self, parameters: Parameters) -> Array:
        """These oscillation parameters, with everything else at its nominal value."""
        if parameters.physics != self.physics:
            raise InputError(f"the parameters are of the model {parameters.physics.name}: give it to with_physics too")
        return np.concatenate([parameters.as_array(), self.nominal[self.first_density :]])

    def lanes(self, varied: NDArray[np.bool_] | None = None) -> tuple[int, ...]:
        """The oscillation parameters by which χ² must be differentiated if these are ``varied``, and the density."""
        if self.physics == STANDARD and not self.experiment.constraints.external:
            return ()  # its table has all derivatives anyway, so that one workspace serves for all
        chosen = np.zeros(self.first_nuisance, bool) if varied is None else np.array(varied[: self.first_nuisance])
        chosen[self.layout.dm31] |= self.by_dm32 and chosen[self.layout.dm21]
        indices = np.flatnonzero(chosen[: self.first_density]).tolist()
        return (*indices, DENSITY) if chosen[self.first_density :].any() else tuple(indices)

    @cached_property
    def _workspaces(self) -> _Workspaces:
        return _Workspaces()

    def workspace(self, lanes: tuple[int, ...] = ()) -> "Workspace":
        """This thread's memory for evaluating χ², which is kept for its next fit."""
        known = self._workspaces.by_lanes
        if lanes not in known:
            known[lanes] = Workspace(self, lanes)
        return known[lanes]

    def expected(self, points: Array) -> Array:
        """The Asimov data of each row of ``points``. Bins that are not fitted hold zero."""
        points = np.array(points, ndmin=2, order="C")
        out, workspace = np.zeros((len(points), self.spans[-1].stop)), self.workspace()
        for row, point in zip(out, points, strict=True):
            row[:] = workspace.expected(point)
        if self.custom:
            for row, point in zip(out, points, strict=True):
                self.custom.fill_expected(point, row)
        return out

    @cached_property
    def asimov(self) -> Array:
        """The Asimov data at the truth, as one row."""
        return self.expected(self.nominal)

    def asimov_at(self, truths: Array | None) -> Array:
        """The Asimov data of each row of ``truths``. Those of the model's own truth, or of None, are computed once."""
        return self.asimov if truths is None or np.array_equal(truths, self.nominal) else self.expected(truths)

    def observed(self) -> Array:
        """The definition's ``@data``, and Asimov data at the truth for the samples without any."""
        data = self.asimov[0].copy()
        for sample, span in zip(self.samples, self.spans, strict=True):
            if sample.data is not None:
                data[span] = sample.data
        return data

    def notes_on_data(self, point: Array) -> list[str]:
        """Name the samples that lack data, and the bins that have data where nothing is predicted."""
        if not self.experiment.has_data:
            return []
        notes, expected = [], self.expected(point)[0]
        pairs = zip(self.samples, self.statistics, strict=True)
        if lacking := [
            sample.name for sample, statistic in pairs if sample.data is None and statistic.kind != "ignored"
        ]:
            notes.append(f"Asimov data at the assumed truth stand in for the rules without data: {', '.join(lacking)}.")
        for sample, statistic, span in zip(self.samples, self.statistics, self.spans, strict=True):
            if sample.data is not None and statistic.kind == "binned":
                bins = np.flatnonzero(sample.is_fitted & (expected[span] < 1e-9 * sample.data))
                if len(bins):
                    where = ", ".join(f"{energy:.4g}" for energy in sample.energies[bins[:5]]) + " …" * (len(bins) > 5)
                    notes.append(
                        f"The rule {sample.name} has {sample.data[bins].sum():.4g} events where the prediction is "
                        f"zero, at {where} GeV. Each adds about 42 to χ². Add a background, or narrow the window."
                    )
        return notes


class Workspace:
    """One thread's memory, and its calls of the oscillation model and of the user's priors.

    χ² gets its derivatives by the parameters in ``lanes``, and always by the nuisances.
    """

    def __init__(self, model: FitModel, lanes: tuple[int, ...]) -> None:
        table, fill = model.physics.table(model.flights, lanes, model.first_nuisance)
        self._hooks, terms = [fill], np.zeros(0)
        if external := model.experiment.constraints.external:
            priors = ExternalTerms(external, model.physics, table.point, [each for each in lanes if each != DENSITY])
            self._hooks.append(Hook(priors.fill))
            terms = priors.terms
        hooks = fill.address, self._hooks[-1].address
        self._memory = Scratch.sized_for(model.layout, model.spans[-1].stop, table, *hooks, terms)
        self.layout, self.scratch = Struct(model.layout), Struct(self._memory)
        self._link_kernels(model.layout)
        samples = model.layout.samples
        self.prediction_size = LANES * int(samples["bins"] @ (len(table.lanes) + samples["blocks"]))

    def _link_kernels(self, arrays: Layout) -> None:
        """Give the scratch the addresses of the kernels that this model needs, which compiles them if need be."""
        layout, scratch, parts, groups = self.layout, self.scratch, arrays.parts, arrays.groups
        sample, part, group = (layout.type_of(name).dtype for name in ("samples", "parts", "groups"))
        spectra = scratch.type_of("total")
        scratch["evaluate"] = address_of(evaluate, layout, _NO_OBJECTIVES, int64, int64, scratch)
        if (parts["end_cell_effect"] > parts["first_cell_effect"]).any():
            scratch["add_cell_effects"] = address_of(add_cell_effects, layout, sample, part, scratch, spectra)
        if (parts["end_shift"] > parts["first_shift"]).any():
            scratch["add_calibration"] = address_of(add_calibration, layout, sample, part, int64, scratch, spectra)
        if (groups["end_effect"] > groups["first_effect"]).any():
            scratch["add_rebinned"] = address_of(add_rebinned, layout, sample, group, scratch)

    def expected(self, x: Array) -> Array:
        """The counts in every bin of the data. The next call overwrites them."""
        self._memory.x[:] = x
        evaluate(self.layout, _NO_OBJECTIVES, NONE, NONE, self.scratch)
        self.check()
        return self._memory.expected

    def expansion(self, objectives: Struct, x: Array) -> tuple[float, Array, Array]:
        """χ² of the first of the objectives, its gradient and its Gauss–Newton curvature."""
        memory, size = self._memory, len(x)
        memory.x[:] = x
        chi2 = evaluate(self.layout, objectives, 0, NONE, self.scratch)
        self.check()
        return chi2, memory.gradient[:size].copy(), memory.curvature[:, :size].copy()

    def check(self) -> None:
        """After a kernel has run, raise what the user's functions have raised in it."""
        for hook in self._hooks:
            hook.check()


class Cost:
    """One objective as a function of the parameter vector, in the form that iminuit takes."""

    errordef = 1.0

    def __init__(self, model: FitModel, objective: Objective, varied: NDArray[np.bool_] | None = None) -> None:
        self._model, self._objective, self._objectives = model, objective, Struct(Objectives.of(objective))
        self._lanes = model.lanes(objective.lower < objective.upper if varied is None else varied)
        self._latest: Mapping[bytes, tuple[float, Array, Array]] = {}

    def expansion(self, x: Array) -> tuple[float, Array, Array]:
        """χ², gradient and Gauss–Newton curvature, of all but a χ² function of the user's."""
        at = np.array(x, dtype=float)
        if at.tobytes() not in self._latest:  # minimisers ask for the value and for the gradient in turn
            self._latest = {at.tobytes(): self._model.workspace(self._lanes).expansion(self._objectives, at)}
        return self._latest[at.tobytes()]

    def __call__(self, x: Array) -> float:
        custom = self._model.custom
        return self.expansion(x)[0] + (custom.chi2(x, self._objective) if custom else 0.0)

    def gradient(self, x: Array, indices: Iterable[int] | None = None) -> Array:
        """A χ² function of the user's adds central differences: at these ``indices``, or at all that are free."""
        gradient, custom, objective = self.expansion(x)[1].copy(), self._model.custom, self._objective
        for index in np.flatnonzero(objective.lower < objective.upper) if indices is None else indices:
            if custom:
                ends, parameter = np.array([x, x], float), self._model.parameters[index]
                ends[:, index] = np.clip(x[index] + 1e-5 * parameter.step * np.array([-1, 1]), *parameter.bounds)
                rise = custom.chi2(ends[1], objective) - custom.chi2(ends[0], objective)
                gradient[index] += rise / (ends[1, index] - ends[0, index])
        return gradient
