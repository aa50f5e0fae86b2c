"""The one likelihood that both minimisers use."""

import math

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.parameter import Parameter
from nuosc_dnn.experiment.dataset import Modifier, Sample
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.fit.custom import CustomTerms
from nuosc_dnn.fit.descent import Space
from nuosc_dnn.fit.kernels import chi2_at, fill_expected
from nuosc_dnn.fit.layout import density_names, lay_out, statistic_of
from nuosc_dnn.fit.prediction import Scratch
from nuosc_dnn.fit.statistic import Objective
from nuosc_dnn.oscillation.parameters import DELTA_CP, DM21, DM31, NAMES, Parameters, wrap_phase

MOST_NUISANCES = 1000

_STEPS = (0.1, 0.05, 0.1, 0.8, 2e-5, 3e-4)
_DENSITY_STEP = 0.3
_LOWER = (0.0, 0.0, 0.0, -math.inf, 0.0, -math.inf)
_UPPER = (math.pi / 2, math.pi / 2, math.pi / 2, math.inf, math.inf, math.inf)


def _reach(modifier: Modifier) -> float:
    """How far the modifier's parameter can move before χ² stops being a parabola."""
    if modifier.acts_on == "globes_energy":
        return 0.05
    if modifier.acts_on == "response":
        return max(1.0, 3 * modifier.parameter.width)
    size = float(np.abs(modifier.shape).max()) or 1.0
    return 0.1 / size if modifier.acts_on == "energy" else max(1.0, 1 / size)


def _nuisances(samples: list[Sample], systematics: bool) -> tuple[list[Parameter], list[float], set[str]]:
    """The nuisance parameters, a step for each, and the names of those whose χ² has a kink at zero."""
    found: dict[str, Parameter] = {}
    reaches: dict[str, float] = {}
    kinked, seen = set(), set()

    def add(nuisance: Parameter, reach: float) -> None:
        if nuisance.name in NAMES or nuisance.name.startswith("density_scale"):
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
    steps = [min(20 * each.width or 1.0, reaches[name]) for name, each in found.items()]
    return list(found.values()), [step if step < math.inf else 1.0 for step in steps], kinked


class Likelihood:
    """χ² over the six oscillation parameters, then the density scales, then the nuisances: see ``names``.

    Data are every bin of every sample, in order. Only the bins in the samples' energy windows count.
    With ``by_dm32``, the place of Δm²31 in every parameter vector holds Δm²32.
    """

    def __init__(self, experiment: Experiment, systematics: bool = True, by_dm32: bool = False) -> None:
        self.experiment, self.systematics = experiment, systematics
        self.samples = [sample for dataset in experiment.datasets for sample in dataset.samples]
        self.statistics = [statistic_of(sample, systematics) for sample in self.samples]
        nuisances, nuisance_steps, kinked = _nuisances(self.samples, systematics)
        densities = list(dict.fromkeys(density_names(experiment.datasets)))
        self.names = [*NAMES, *densities, *(nuisance.name for nuisance in nuisances)]
        self.first_nuisance = len(NAMES) + len(densities)

        def vector(oscillation: object, density: float, others: list[float] | float) -> Array:
            tail = np.broadcast_to(others, len(nuisances))
            return np.concatenate([np.asarray(oscillation, float), np.full(len(densities), density), tail])

        self.nominal = vector(experiment.truth.as_array(), 1.0, 0.0)
        self.centers = vector(experiment.truth.as_array(), 1.0, [nuisance.center for nuisance in nuisances])
        self.nominal[DM31] = self.centers[DM31] = experiment.truth.dm31 - by_dm32 * experiment.truth.dm21
        self.widths = vector(
            [experiment.priors.get(name, math.inf) for name in NAMES],
            experiment.priors.get("density_scale", math.inf),
            [nuisance.width for nuisance in nuisances],
        )
        self.inverse_widths = np.divide(1, self.widths, out=np.zeros_like(self.widths), where=self.widths > 0)
        self.lower, self.upper = vector(_LOWER, 0.0, -math.inf), vector(_UPPER, math.inf, math.inf)

        self.layout = lay_out(experiment.datasets, self.names, systematics)._replace(by_dm32=by_dm32)
        has_kink = np.array([name in kinked for name in self.names], float)
        self.space = Space(vector(_STEPS, _DENSITY_STEP, nuisance_steps), has_kink)
        ends = np.cumsum([len(sample) for sample in self.samples])
        self.spans = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]
        has_custom = any(statistic.kind == "custom" for statistic in self.statistics)
        self.custom = CustomTerms(experiment, systematics, self.names, self.oscillation_at) if has_custom else None

    @property
    def saturation(self) -> Array:
        """Of every bin of the data."""
        return np.concatenate([np.broadcast_to(sample.saturation, len(sample)) for sample in self.samples])

    def oscillation_at(self, point: Array) -> tuple[Parameters, list[float]]:
        """What ``rates`` takes at a parameter vector: the oscillation parameters, and each dataset's density scale."""
        values = np.array(point[: len(NAMES)])
        values[DELTA_CP] = wrap_phase(values[DELTA_CP])
        values[DM31] += self.layout.by_dm32 * values[DM21]
        densities = density_names(self.experiment.datasets)
        return Parameters(*values), [float(point[self.names.index(name)]) for name in densities]

    def point(self, parameters: Parameters) -> Array:
        """These oscillation parameters, with everything else at its nominal value."""
        return np.concatenate([parameters.as_array(), self.nominal[len(NAMES) :]])

    def expected(self, points: Array) -> Array:
        """The Asimov data of each row of ``points``. Bins that are not fitted hold zero."""
        points = np.array(points, ndmin=2, order="C")
        out = np.zeros((len(points), self.spans[-1].stop))
        fill_expected(self.layout, points, Scratch.sized_for(self.layout), out)
        if self.custom:
            for row, point in zip(out, points, strict=True):
                self.custom.fill_expected(point, row)
        return out

    def observed(self) -> Array:
        """The definition's ``@data``, and Asimov data at the truth for the samples without any."""
        data = self.expected(self.nominal)[0]
        for sample, span in zip(self.samples, self.spans, strict=True):
            if sample.data is not None:
                data[span] = sample.data
        return data

    @property
    def fitted_bins(self) -> int:
        """How many counts enter χ²."""
        counts = ({"ignored": 0, "summed": 1}.get(statistic.kind) for statistic in self.statistics)
        pairs = zip(counts, self.samples, strict=True)
        return sum(int(sample.is_fitted.sum()) if count is None else count for count, sample in pairs)


class Cost:
    """One objective as a function of the parameter vector, in the form that iminuit takes."""

    errordef = 1.0

    def __init__(self, likelihood: Likelihood, objective: Objective) -> None:
        self._likelihood, self._objective = likelihood, objective
        self._scratch = Scratch.sized_for(likelihood.layout)

    def expansion(self, x: Array) -> tuple[float, Array, Array]:
        """χ², gradient and Gauss–Newton curvature of the compiled terms."""
        gradient, curvature = np.empty(len(x)), np.empty((len(x), len(x)))
        at = np.array(x, dtype=float)
        return (
            chi2_at(self._likelihood.layout, self._objective, at, self._scratch, gradient, curvature),
            gradient,
            curvature,
        )

    def __call__(self, x: Array) -> float:
        custom = self._likelihood.custom
        return self.expansion(x)[0] + (custom.chi2(x, self._objective) if custom else 0.0)

    def gradient(self, x: Array) -> Array:
        return self.expansion(x)[1]
