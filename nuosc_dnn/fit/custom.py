"""The part of χ² that users' own Python functions supply."""

from collections.abc import Callable, Sequence

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.experiment.custom_chi import ChiInput, RuleSpectra
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.experiment.rates import RuleRates, detector_rates
from nuosc_dnn.fit.layout import density_names, statistic_of
from nuosc_dnn.fit.statistic import Objective
from nuosc_dnn.oscillation.parameters import Parameters


class CustomTerms:
    def __init__(
        self,
        experiment: Experiment,
        systematics: bool,
        names: Sequence[str],
        oscillation_at: Callable[[Array], tuple[Parameters, list[float]]],
    ) -> None:
        self._samples = [(number, each) for number, data in enumerate(experiment.datasets) for each in data.samples]
        self._statistics = [statistic_of(sample, systematics) for _, sample in self._samples]
        for (_, sample), statistic in zip(self._samples, self._statistics, strict=True):
            if statistic.kind != "custom":
                continue
            if statistic.name not in experiment.chi_functions:
                raise InputError(
                    f"{experiment.name}: rule {sample.name} uses the χ² function {statistic.name!r}, "
                    "which is not built into GLoBES. Supply it from Python: "
                    f"experiment.with_chi_function({statistic.name!r}, function)"
                )
            for modifier in (each for channel in sample.channels for each in channel.modifiers):
                if modifier.is_on == systematics and modifier.source != "experiment":
                    name = modifier.parameter.name
                    raise InputError(f"the systematic {name!r} cannot enter your own χ² {statistic.name!r}")
        self._experiment, self._oscillation_at = experiment, oscillation_at
        self._ends = np.cumsum([len(sample) for _, sample in self._samples])[:-1]
        self._first_nuisance = max(map(names.index, density_names(experiment.datasets))) + 1
        self._index = {name: index for index, name in enumerate(names)}
        self._latest: dict[bytes, list[RuleRates]] = {}

    def _rates(self, x: Array) -> list[RuleRates]:
        """Most of a minimiser's calls change nuisances only, so the latest rates are kept."""
        key = np.array(x[: self._first_nuisance]).tobytes()
        rules = self._latest.get(key)
        if rules is None:
            parameters, scales = self._oscillation_at(x)
            paths = zip(self._experiment.datasets, scales, strict=True)
            rules = [rule for dataset, scale in paths for rule in detector_rates(dataset, parameters, scale).rules]
            self._latest = {key: rules}
        return rules

    def fill_expected(self, x: Array, out: Array) -> None:
        """A function may look at any bin of any rule, so all that the kernel leaves out is filled in."""
        each = zip(self._samples, self._statistics, np.split(out, self._ends), self._rates(x), strict=True)
        for (_, sample), statistic, counts, rates in each:
            missing = ~sample.is_fitted | (statistic.kind in ("custom", "ignored"))
            counts[missing] = (rates.signal + statistic.background_scale * rates.background)[missing]

    def chi2(self, x: Array, objective: Objective) -> float:
        detectors: tuple[dict[str, RuleSpectra], ...] = tuple({} for _ in self._experiment.datasets)
        all_data = np.split(objective.data, self._ends)
        for (number, sample), data, rates in zip(self._samples, all_data, self._rates(x), strict=True):
            data, signal, background = (objective.exposure * each for each in (data, rates.signal, rates.background))
            detectors[number][sample.name] = RuleSpectra(
                data, signal, background, sample.energies, slice(*sample.window)
            )
        total = 0.0
        for (number, sample), statistic in zip(self._samples, self._statistics, strict=True):
            if statistic.kind == "custom":
                nuisances = np.asarray(x)[[self._index[each.name] for each in statistic.parameters]]
                given = ChiInput(nuisances, np.array(statistic.errors), detectors[number][sample.name], detectors)
                total += float(self._experiment.chi_functions[statistic.name](given))
        return total
