"""Expected event counts."""

from collections import defaultdict
from dataclasses import replace

from nuosc_dnn.core.arrays import StoredArray
from nuosc_dnn.core.errors import unknown_name
from nuosc_dnn.core.result import Record, Result, Table
from nuosc_dnn.experiment.dataset import CLASS_MARK, Dataset
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.experiment.spectra import Spectra
from nuosc_dnn.oscillation.parameters import Parameters, Settings


class RuleRates(Record):
    name: str
    signal: StoredArray
    background: StoredArray
    window: tuple[int, int]


class ChannelRates(Record):
    """One channel without any rule's coefficient. ``true`` is by true energy: before smearing, with the efficiency that
    applies there. ``reconstructed`` is after smearing, with all efficiencies and the channel's own backgrounds."""

    name: str
    true: StoredArray
    reconstructed: StoredArray


class DetectorRates(Record):
    bin_edges: StoredArray
    bin_centers: StoredArray
    sampling_points: int
    rules: list[RuleRates]
    channel_totals: list[tuple[str, float]]
    true_edges: StoredArray | None = None
    channels: list[ChannelRates] = []
    cos_zenith_edges: StoredArray | None = None  # with these, arrays run over zenith × energy, the energy fastest


class Rates(Result):
    """The expected events, as ``rates`` gives them.

    Attributes:
        truth: The oscillation parameters at which they were computed.
        detectors: For each detector, its bins and the events of its rules and channels.
        interactions: The atmospheric charged-current events of each species, before any selection.
        unoscillated_interactions: The same without oscillations.
    """

    truth: Parameters
    detectors: list[DetectorRates]
    interactions: dict[str, float] = {}
    unoscillated_interactions: dict[str, float] = {}

    def channel(self, name: str, detector: int = 0) -> ChannelRates:
        """Give one channel's spectra, before and after smearing.

        Args:
            name: The channel's name in the definition, with or without its ``#``.
            detector: The number of the detector, counted from 0.

        >>> import nuosc_dnn as nd
        >>> found = nd.rates(nd.load_experiment("dune"))
        >>> channel = found.channel(found.detectors[0].channels[0].name)
        >>> bool(channel.reconstructed.sum() > 0)
        True
        """
        known = {each.name: each for each in self.detectors[detector].channels}
        if name.removeprefix("#") not in known:
            raise unknown_name("channel", name, known)
        return known[name.removeprefix("#")]

    def channel_tables(self) -> list[Table]:
        """Give a table for each detector, with the events of each channel before and after smearing.

        >>> import nuosc_dnn as nd
        >>> [table.title for table in nd.rates(nd.load_experiment("dune")).channel_tables()]
        ['Events of each channel']
        """
        return [
            Table(
                "Events of each channel" + (f" in detector {number}" if len(self.detectors) > 1 else ""),
                ("channel", "before smearing", "after smearing"),
                [
                    [each.name, f"{each.true.sum():.6g}", f"{each.reconstructed.sum():.6g}"]
                    for each in detector.channels
                ],
            )
            for number, detector in enumerate(self.detectors, start=1)
        ]

    def tables(self) -> list[Table]:
        rows = [
            [name, f"{self.unoscillated_interactions[name]:.6g}", f"{n:.6g}"] for name, n in self.interactions.items()
        ]
        title, header = "Atmospheric charged-current interactions", ("species", "unoscillated", "oscillated")
        of_detectors = [
            Table(
                "Expected events" + (f" in detector {number}" if len(self.detectors) > 1 else ""),
                ("rule", "signal", "background", "signal in window", "background in window"),
                [_row(rule, len(detector.bin_centers)) for rule in detector.rules],
            )
            for number, detector in enumerate(self.detectors, start=1)
        ]
        return [*of_detectors, Table(title, header, rows)] if rows else of_detectors


def _row(rule: RuleRates, energy_bins: int) -> list[str]:
    parts = (slice(None), slice(*rule.window))
    spectra = [counts.reshape(-1, energy_bins) for counts in (rule.signal, rule.background)]
    return [rule.name, *(f"{counts[:, part].sum():.6g}" for part in parts for counts in spectra)]


def detector_rates(dataset: Dataset, parameters: Parameters, density_scale: float = 1.0) -> DetectorRates:
    spectra, edges = Spectra(dataset, parameters, density_scale), dataset.samples[0].edges
    places = {name: place for place, name in enumerate(dataset.channel_order)}
    channels = {channel.name: channel for channel in (*dataset.channels(), *dataset.idle_channels)}
    names = sorted(channels, key=lambda name: places.get(name, places.get(name.rsplit(CLASS_MARK, 1)[0], len(places))))
    by_channel = [
        ChannelRates(
            name=name,
            true=channels[name].migration.cell_efficiency * spectra.interactions(channels[name].process),
            reconstructed=spectra.of_channel(replace(channels[name], coefficient=1.0)),
        )
        for name in names
    ]
    return DetectorRates(
        bin_edges=edges,
        bin_centers=(edges[1:] + edges[:-1]) / 2,
        sampling_points=len(dataset.cells),
        rules=[
            RuleRates(
                name=each.name, signal=spectra.signal(each), background=spectra.background(each), window=each.window
            )
            for each in dataset.samples
        ],
        channel_totals=[(each.name, each.reconstructed.sum()) for each in by_channel],
        true_edges=dataset.cells.edges,
        channels=by_channel,
        cos_zenith_edges=dataset.samples[0].axes.get("cos_zenith"),
    )


def rates(experiment: Experiment, at: Settings | Parameters | None = None) -> Rates:
    """Compute the expected signal and background events of each rule, bin by bin.

    A rule is GLoBES's name for a sample of selected events. Bins outside a rule's energy window are included, although
    fits do not use them.

    Args:
        experiment: The experiment, as ``load_experiment`` gives it.
        at: Oscillation parameters that differ from the truth, such as ``{"delta_cp": 0}``.

    >>> import nuosc_dnn as nd
    >>> found = nd.rates(nd.load_experiment("dune"))
    >>> [rule.name for rule in found.detectors[0].rules]
    ['nue_app', 'nuebar_app', 'numu_dis', 'numubar_dis']
    """
    parameters = experiment.truth.updated(at or {})
    detectors = [detector_rates(dataset, parameters) for dataset in experiment.datasets]
    oscillated: dict[str, float] = defaultdict(float)
    unoscillated: dict[str, float] = defaultdict(float)
    for dataset in (setup.dataset for setup in experiment.setups if setup.atmosphere):
        spectra = Spectra(dataset, parameters)
        for process in (each for each in dataset.processes if not each.is_neutral_current):
            oscillated[process.species] += spectra.interactions(process).sum()
            unoscillated[process.species] += process.events.sum() * (process.initial == process.final)
    return Rates(
        truth=parameters,
        detectors=detectors,
        interactions=oscillated,
        unoscillated_interactions=unoscillated,
        provenance=experiment.record(),
    )
