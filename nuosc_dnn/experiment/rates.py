"""Expected event counts."""

from collections.abc import Callable, Iterable

import numpy as np

from globes_bridge.model import Channel, Detector, Term
from nuosc_dnn.core.arrays import Array, StoredArray
from nuosc_dnn.core.result import Record, Result, Table
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.oscillation.parameters import Parameters, Settings
from nuosc_dnn.oscillation.probabilities import probabilities


class Sources:
    """Evaluates each flux and cross section of a detector once."""

    def __init__(self, detector: Detector) -> None:
        self._energies = detector.sampling_centers
        self._factor = np.diff(detector.sampling_edges) * detector.target_mass / detector.baseline**2
        self._tables: dict[int, tuple[object, Array]] = {}

    def _at(self, source: object, evaluate: Callable[[Array], Array]) -> Array:
        if id(source) not in self._tables:
            self._tables[id(source)] = source, evaluate(self._energies)
        return self._tables[id(source)][1]

    def unoscillated(self, channel: Channel) -> Array:
        """The channel's events in each true-energy bin before smearing, if its probability were 1."""
        if not channel.oscillates and channel.initial != channel.final:
            return np.zeros_like(self._energies)
        side = int(channel.sign < 0)
        flux = self._at(channel.flux, channel.flux.at)[side, channel.initial]
        cross_section = self._at(channel.cross_section, channel.cross_section.at)[side, channel.final]
        return channel.pre_efficiency * flux * cross_section * self._factor


class Spectra:
    """The channels of one detector at one set of parameters."""

    def __init__(self, detector: Detector, parameters: Parameters, density_scale: float = 1.0) -> None:
        self._bins = len(detector.bin_centers)
        self._sources = Sources(detector)
        path = (detector.sampling_centers, detector.lengths, detector.densities * density_scale)
        self._probabilities = {
            sign: probabilities(parameters, *path, antineutrino=sign < 0, filter_width=detector.filter_width)
            for sign in (1, -1)
        }

    def before_smearing(self, channel: Channel) -> Array:
        probability = self._probabilities[channel.sign][:, channel.initial, channel.final] if channel.oscillates else 1
        return self._sources.unoscillated(channel) * probability + channel.pre_background

    def reconstructed(self, channel: Channel) -> Array:
        smeared = channel.smearing.matrix @ self.before_smearing(channel)
        return channel.post_efficiency * smeared + channel.post_background

    def total(self, terms: Iterable[Term]) -> Array:
        return sum((term.coefficient * self.reconstructed(term.channel) for term in terms), np.zeros(self._bins))


class RuleRates(Record):
    name: str
    signal: StoredArray
    background: StoredArray
    window: tuple[int, int]


class DetectorRates(Record):
    bin_edges: StoredArray
    bin_centers: StoredArray
    sampling_points: int
    rules: list[RuleRates]
    channel_totals: list[tuple[str, float]]


class Rates(Result):
    truth: Parameters
    detectors: list[DetectorRates]

    def tables(self) -> list[Table]:
        return [
            Table(
                "Expected events" + (f" in detector {number}" if len(self.detectors) > 1 else ""),
                ("rule", "signal", "background", "signal in window", "background in window"),
                [_row(rule) for rule in detector.rules],
            )
            for number, detector in enumerate(self.detectors, start=1)
        ]


def _row(rule: RuleRates) -> list[str]:
    parts = (slice(None), slice(*rule.window))
    return [rule.name, *(f"{counts[part].sum():.6g}" for part in parts for counts in (rule.signal, rule.background))]


def detector_rates(detector: Detector, parameters: Parameters, density_scale: float = 1.0) -> DetectorRates:
    spectra = Spectra(detector, parameters, density_scale)
    return DetectorRates(
        bin_edges=detector.bin_edges,
        bin_centers=detector.bin_centers,
        sampling_points=len(detector.sampling_centers),
        rules=[
            RuleRates(
                name=rule.name,
                signal=spectra.total(rule.signal),
                background=spectra.total(rule.background),
                window=rule.window,
            )
            for rule in detector.rules
        ],
        channel_totals=[(channel.name, spectra.reconstructed(channel).sum()) for channel in detector.channels],
    )


def rates(experiment: Experiment, at: Settings | Parameters | None = None) -> Rates:
    """Signal and background of each rule in every bin, also outside the energy window; by default at the truth."""
    parameters = experiment.truth.updated(at or {})
    detectors = [detector_rates(detector, parameters) for detector in experiment.detectors]
    return Rates(truth=parameters, detectors=detectors, provenance=experiment.record())
