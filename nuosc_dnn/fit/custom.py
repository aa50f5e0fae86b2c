"""The part of χ² that users' own Python functions supply."""

from collections.abc import Sequence

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.experiment.custom_chi import ChiInput, RuleSpectra
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.experiment.rates import RuleRates, detector_rates
from nuosc_dnn.experiment.samples import Sample
from nuosc_dnn.fit.layout import density_names
from nuosc_dnn.fit.statistic import Objective
from nuosc_dnn.oscillation.parameters import DELTA_CP, DM21, DM31, NAMES, Parameters, wrap_phase


class CustomTerms:
    def __init__(
        self, experiment: Experiment, samples: list[Sample], spans: list[slice], names: Sequence[str], by_dm32: bool
    ) -> None:
        for sample in samples:
            if sample.is_custom and sample.chi.name not in experiment.chi_functions:
                raise InputError(
                    f"{experiment.name}: rule {sample.rule.name} uses the χ² function {sample.chi.name!r}, "
                    "which is not built into GLoBES. Supply it from Python: "
                    f"experiment.with_chi_function({sample.chi.name!r}, function)"
                )
            for variation in experiment.variations if sample.is_custom else ():
                if (sample.detector_index, sample.rule.name) in variation.effects:
                    raise InputError(f"the systematic {variation.name!r} cannot enter your own χ² {sample.chi.name!r}")
        self._experiment, self._samples, self._spans, self._by_dm32 = experiment, samples, spans, by_dm32
        self._densities = [names.index(name) for name in density_names(experiment.detectors)]
        self._nuisances = [[names.index(each.name) for each in sample.own_nuisances] for sample in samples]
        self._latest: dict[bytes, list[RuleRates]] = {}

    def _rates(self, x: Array) -> list[RuleRates]:
        """Most of a minimiser's calls change nuisances only, so the latest rates are kept."""
        x = np.array(x[: max(self._densities) + 1])
        x[DM31] += self._by_dm32 * x[DM21]
        rules = self._latest.get(x.tobytes())
        if rules is None:
            parameters = Parameters(*np.where(np.equal(NAMES, "delta_cp"), wrap_phase(x[DELTA_CP]), x[: len(NAMES)]))
            paths = zip(self._experiment.detectors, self._densities, strict=True)
            rules = [rule for detector, scale in paths for rule in detector_rates(detector, parameters, x[scale]).rules]
            self._latest = {x.tobytes(): rules}
        return rules

    def fill_expected(self, x: Array, out: Array) -> None:
        """A function may look at any bin of any rule, so all that the kernel leaves out is filled in."""
        for sample, span, rates in zip(self._samples, self._spans, self._rates(x), strict=True):
            missing = np.ones(len(rates.signal), bool)
            missing[slice(*sample.rule.window)] = not sample.components
            out[span][missing] = (rates.signal + sample.rule.background_center[0] * rates.background)[missing]

    def chi2(self, x: Array, objective: Objective) -> float:
        detectors: tuple[dict[str, RuleSpectra], ...] = tuple({} for _ in self._experiment.detectors)
        for sample, span, rates in zip(self._samples, self._spans, self._rates(x), strict=True):
            counts = (objective.exposure * each for each in (objective.data[span], rates.signal, rates.background))
            data, signal, background = counts
            spectra = RuleSpectra(data, signal, background, sample.detector.bin_centers, slice(*rates.window))
            detectors[sample.detector_index][rates.name] = spectra
        total = 0.0
        for sample, own in zip(self._samples, self._nuisances, strict=True):
            if sample.is_custom:
                rule = detectors[sample.detector_index][sample.rule.name]
                given = ChiInput(np.asarray(x)[own], np.array(sample.chi.errors), rule, detectors)
                total += float(self._experiment.chi_functions[sample.chi.name](given))
        return total
