"""The parts of χ² that users' own Python functions supply: the χ² of a rule, and priors."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.experiment.custom_chi import ChiInput, RuleSpectra
from nuosc_dnn.experiment.dataset import Sample
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.experiment.priors import ExternalPrior
from nuosc_dnn.experiment.spectra import Spectra
from nuosc_dnn.fit.layout import density_names, statistic_of
from nuosc_dnn.fit.statistic import Objective
from nuosc_dnn.oscillation.parameters import Parameters, Quantity
from nuosc_dnn.oscillation.physics import Physics

_DIFFERENCE = 1e-4  # how far a parameter moves for a central difference, as a fraction of its step


class CustomTerms:
    """The rules whose χ² is a function of the user's."""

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
                    f"experiment.with_chi_function({statistic.name!r}, function). Or let a built-in one stand for it, "
                    f"as in --chi-function {statistic.name}=chiSpectrumTilt"
                )
            for modifier in (each for channel in sample.channels for each in channel.modifiers):
                if modifier.is_on == systematics and modifier.source != "experiment":
                    name = modifier.parameter.name
                    raise InputError(f"the systematic {name!r} cannot enter your own χ² {statistic.name!r}")
        self._experiment, self._oscillation_at = experiment, oscillation_at
        self._ends = np.cumsum([len(sample) for _, sample in self._samples])[:-1]
        self._first_nuisance = max(map(names.index, density_names(experiment.datasets))) + 1
        self._index = {name: index for index, name in enumerate(names)}
        self._latest: dict[bytes, tuple[Parameters, list[RuleSpectra]]] = {}

    def _spectra(self, x: Array) -> tuple[Parameters, list[RuleSpectra]]:
        """The predicted spectra at x. Most of a minimiser's calls change only nuisances, so the latest are kept."""
        key = np.array(x[: self._first_nuisance]).tobytes()
        found = self._latest.get(key)
        if found is None:
            parameters, scales = self._oscillation_at(x)
            spectra = [
                Spectra(each, parameters, scale) for each, scale in zip(self._experiment.datasets, scales, strict=True)
            ]
            found = parameters, [_rule_spectra(spectra[number], sample) for number, sample in self._samples]
            self._latest = {key: found}
        return found

    def fill_expected(self, x: Array, out: Array) -> None:
        """Fill in the bins that the compiled model leaves out, since a user's function may look at any of them."""
        each = zip(self._samples, self._statistics, np.split(out, self._ends), self._spectra(x)[1], strict=True)
        for (_, sample), statistic, counts, rule in each:
            missing = ~sample.is_fitted | (statistic.kind in ("custom", "ignored"))
            counts[missing] = (rule.signal + statistic.background_scale * rule.background)[missing]

    def chi2(self, x: Array, objective: Objective) -> float:
        detectors: tuple[dict[str, RuleSpectra], ...] = tuple({} for _ in self._experiment.datasets)
        (parameters, rules), scale = self._spectra(x), objective.exposure
        for (number, _), data, rule in zip(self._samples, np.split(objective.data, self._ends), rules, strict=True):
            channels = {name: scale * counts for name, counts in rule.channels.items()}
            detectors[number][rule.name] = replace(
                rule,
                data=scale * data,
                signal=scale * rule.signal,
                background=scale * rule.background,
                channels=channels,
            )
        total = 0.0
        for (number, sample), statistic in zip(self._samples, self._statistics, strict=True):
            if statistic.kind == "custom":
                nuisances = np.asarray(x)[[self._index[each.name] for each in statistic.parameters]]
                rule = detectors[number][sample.name]
                given = ChiInput(nuisances, np.array(statistic.errors), rule, detectors, number, parameters)
                total += float(self._experiment.chi_functions[statistic.name](given))
        return total


def _rule_spectra(spectra: Spectra, sample: Sample) -> RuleSpectra:
    signal, background = np.zeros((2, len(sample)))
    channels: dict[str, Array] = {}
    for channel in sample.channels:
        counts = spectra.of_channel(channel)
        (signal if channel.is_signal else background)[:] += counts
        channels[channel.name] = channels.get(channel.name, 0.0) + counts
    return RuleSpectra(np.empty(0), signal, background, sample.energies, slice(*sample.window), sample.name, channels)


class ExternalTerms:
    """Priors that are functions or tables, with their derivatives by central differences.

    ``fill`` reads ``point``, and leaves χ², the gradient and the rows of the curvature in ``terms``.
    """

    def __init__(
        self, priors: Sequence[tuple[ExternalPrior, ...]], physics: Physics, point: Array, varied: Sequence[int]
    ) -> None:
        self._physics, self._point = physics, point
        self.terms = np.zeros(1 + len(point) * (1 + len(point)))
        self._priors = [[self._prepared(prior, varied) for prior in pair] for pair in priors]

    def _prepared(self, prior: ExternalPrior, varied: Sequence[int]) -> tuple[ExternalPrior, list[Quantity], list[int]]:
        quantities = [Quantity.named(name, self._physics) for name in prior.quantities]
        names = {each.parameter.name for each in quantities} | ({"dm21"} if "dm32" in prior.quantities else set())
        return prior, quantities, [index for index in varied if self._physics.names[index] in names]

    def fill(self) -> None:
        size, names = len(self._point), self._physics.names
        self.terms[:] = 0
        gradient, curvature = self.terms[1 : 1 + size], self.terms[1 + size :].reshape(size, size)
        for pair in self._priors:
            prior, quantities, indices = pair[int(self._point[names.index("dm31")] < 0)]
            count, steps = len(indices), _DIFFERENCE * np.array([self._physics.parameters[i].step for i in indices])
            unit, pairs = np.eye(count), list(combinations(range(count), 2))
            moves = np.vstack([np.zeros(count), unit, -unit, *(unit[i] + unit[j] for i, j in pairs)])
            points = np.tile(self._point, (len(moves), 1))
            points[:, indices] += moves * steps
            values = dict(zip(names, points.T, strict=False))
            arguments = np.array([each.at(values) for each in quantities]).T.tolist()
            chi2 = np.array([prior.function(*each) for each in arguments], float)
            if not np.isfinite(chi2).all():
                raise InputError(
                    f"the prior from {prior.source} is not finite at {arguments[0]}. For limits, set bounds"
                )
            up, down = chi2[1 : 1 + count] - chi2[0], chi2[1 + count : 1 + 2 * count] - chi2[0]
            bends = np.diag(up + down)
            for (i, j), both in zip(pairs, chi2[1 + 2 * count :] - chi2[0], strict=True):
                bends[i, j] = bends[j, i] = both - up[i] - up[j]
            sizes, directions = np.linalg.eigh(bends)  # the minimiser needs a curvature that is nowhere negative
            self.terms[0] += chi2[0]
            gradient[indices] += (up - down) / (2 * steps)
            curvature[np.ix_(indices, indices)] += directions * sizes.clip(0) @ directions.T / np.outer(steps, steps)
