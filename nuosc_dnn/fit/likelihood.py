"""The one likelihood that both minimisers use."""

import math
from collections.abc import Iterator

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.experiment.samples import Nuisance, Sample, samples
from nuosc_dnn.fit.custom import CustomTerms
from nuosc_dnn.fit.descent import Space
from nuosc_dnn.fit.kernels import chi2_at, fill_expected
from nuosc_dnn.fit.layout import density_names, lay_out
from nuosc_dnn.fit.prediction import Scratch
from nuosc_dnn.fit.statistic import Objective
from nuosc_dnn.oscillation.parameters import DM31, NAMES, Parameters

MOST_NUISANCES = 1000

_STEPS = (0.1, 0.05, 0.1, 0.8, 2e-5, 3e-4)
_DENSITY_STEP = 0.3
_LOWER = (0.0, 0.0, 0.0, -math.inf, 0.0, -math.inf)
_UPPER = (math.pi / 2, math.pi / 2, math.pi / 2, math.inf, math.inf, math.inf)


def _nuisances(all_samples: list[Sample]) -> list[Nuisance]:
    found: dict[str, Nuisance] = {}
    for sample in all_samples:
        for nuisance in sample.nuisances():
            if nuisance.name in NAMES or nuisance.name.startswith("density_scale"):
                raise InputError(f"the systematic {nuisance.name!r} has the name of a fit parameter: rename it")
            if (known := found.setdefault(nuisance.name, nuisance)) != nuisance:
                raise InputError(f"the systematic {known.name!r} has two errors, {known.width} and {nuisance.width}")
    if len(found) > MOST_NUISANCES:
        raise InputError(f"{len(found)} nuisance parameters are more than the limit of {MOST_NUISANCES}")
    return list(found.values())


class Likelihood:
    """χ² over the six oscillation parameters, then the density scales, then the nuisances: see ``names``.

    Data are every bin of every rule, in order. Only the bins in the rules' energy windows count.
    With ``by_dm32``, the place of Δm²31 in every parameter vector holds Δm²32.
    """

    def __init__(self, experiment: Experiment, systematics: bool = True, by_dm32: bool = False) -> None:
        self.experiment = experiment
        self.samples = samples(experiment, systematics)
        nuisances = _nuisances(self.samples)
        densities = list(dict.fromkeys(density_names(experiment.detectors)))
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

        self.layout = lay_out(experiment.detectors, self.samples, self.names)._replace(by_dm32=by_dm32)
        has_kink = np.isin(np.arange(len(self.names)), self.layout.shifts[:, 0])
        steps = vector(_STEPS, _DENSITY_STEP, [min(20 * nuisance.width, 1.0) or 1.0 for nuisance in nuisances])
        self.space = Space(np.where(has_kink, np.minimum(steps, 0.05), steps), has_kink.astype(float))
        ends = np.cumsum([len(sample.detector.bin_centers) for sample in self.samples])
        self.spans = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]
        has_custom = any(sample.is_custom for sample in self.samples)
        self.custom = CustomTerms(experiment, self.samples, self.spans, self.names, by_dm32) if has_custom else None

    def point(self, parameters: Parameters) -> Array:
        """These oscillation parameters, with everything else at its nominal value."""
        return np.concatenate([parameters.as_array(), self.nominal[len(NAMES) :]])

    def expected(self, points: Array) -> Array:
        """The Asimov data of each row of ``points``."""
        points = np.array(points, ndmin=2, order="C")
        out = np.zeros((len(points), self.spans[-1].stop))
        fill_expected(self.layout, points, Scratch.sized_for(self.layout), out)
        if self.custom:
            for row, point in zip(out, points, strict=True):
                self.custom.fill_expected(point, row)
        return out

    def observed(self) -> Array:
        """The definition's ``@data``, and Asimov data at the truth for the rules without any."""
        data = self.expected(self.nominal)[0]
        for sample, span in zip(self.samples, self.spans, strict=True):
            if sample.rule.data is not None:
                data[span] = sample.rule.data
        return data

    def fitted_bins(self) -> Iterator[tuple[Sample, slice]]:
        """Each sample that enters χ², with its window's place in the data."""
        for sample, span in zip(self.samples, self.spans, strict=True):
            if sample.chi.name != "chiZero":
                yield sample, slice(span.start + sample.rule.window[0], span.start + sample.rule.window[1])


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
