"""Which channels a response describes, and how its energy and its classes become a rule's bins and samples."""

from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.experiment.dataset import FLAVOURS, Beam, Channel, Dataset, Sample, is_picked
from nuosc_dnn.response.calibration import Calibration
from nuosc_dnn.response.histograms import column_quantiles
from nuosc_dnn.response.matrix import ALL, MigrationMatrix
from nuosc_dnn.response.model import SAMPLE_MARK, SPECIES, Kernel, Response

FEWEST_IN_A_CLASS = 500  # effective events of all species; a thinner class is mostly noise

# How far a scale may be off, as the root mean square of ln(ratio), and be left alone. From twice that, it is calibrated
# in full. A selection that brings its backgrounds has them on its own scale, so that only the bins' places matter.
_TOLERANCE, _SELECTION_TOLERANCE = 0.008, 0.1
_SMOOTHING = 0.15  # of the experiment's own medians, in ln E


@dataclass(frozen=True)
class Swap:
    """A response, and how it goes into an experiment.

    ``channels`` are patterns of more channels than the usual ones. A selection can go in by parts: its ``energy``
    alone, or its ``signal`` with the efficiency as well. With ``within``, it holds only where that other one does too.
    A response that ``is_known`` goes in without its uncertainties. One that ``is_own`` is part of the definition.
    """

    response: Response
    channels: tuple[str, ...] = ()
    part: Literal["energy", "signal", "all"] = "all"
    keeps_classes: bool = True
    within: Response | None = None
    is_known: bool = False
    is_own: bool = False


@dataclass(frozen=True, eq=False)
class Binning:
    """How a response goes into one rule.

    ``edges`` are the rule's on the estimator's own axis, and ``calibrated`` are what they would be if no offset
    were tolerated. ``merging`` is [sample's class, response's class], as 1 or 0.
    """

    edges: Array
    calibrated: Array
    classes: tuple[str, ...]
    merging: Array


def signal_like(dataset: Dataset) -> set[str]:
    """The channels of the charged-current signal, and of the beam's own νe where they are a background to νe."""
    names = set()
    for sample in dataset.samples:
        charged = [channel for channel in sample.channels if channel.process.species in SPECIES]
        names |= {channel.name for channel in charged if channel.is_signal}
        if any(channel.is_signal and channel.process.final == 0 for channel in charged):
            names |= {channel.name for channel in charged if channel.process.initial == channel.process.final == 0}
    return names


def sample_pattern(response: Response, rule: str) -> str:
    """The selection's pattern that picks this rule, or an empty string. An exact name wins over a wildcard."""
    if rule in response.samples:
        return rule
    found = [pattern for pattern in response.samples if fnmatchcase(rule, pattern)]
    if len(found) > 1:
        raise InputError(f"the rule {rule} fits several of the selection's samples: {', '.join(found)}")
    return found[0] if found else ""


def kernel_names(swap: Swap, sample: Sample, usual: set[str]) -> dict[Channel, str]:
    """For each channel that the swap is meant for, the name that its kernel has in the response, if it is there."""
    response, names = swap.response, {}
    pattern = sample_pattern(response, sample.rule)
    for channel in sample.channels:
        process = channel.process
        if response.samples:
            if pattern and (swap.part == "all" or channel.name in usual):
                names[channel] = pattern + SAMPLE_MARK + process.species
        elif f"#{channel.migration.name}" in response.kernels:
            names[channel] = f"#{channel.migration.name}"
        elif channel.name in usual or is_picked(channel.name, swap.channels):
            names[channel] = FLAVOURS[process.final] + ("bar" if process.sign < 0 else "")
    return names


def _own_medians(dataset: Dataset, sample: Sample, channel: Channel, is_selected: bool) -> Array:
    """The experiment's median reconstructed energy in each true bin, without the noise of the events behind it."""
    energies = dataset.cells.energies
    if channel.migration.widths is not None:
        return energies
    columns = (channel.response if is_selected else channel.migration.matrix).toarray()
    ratios = np.log(column_quantiles(columns, sample.edges) / energies)
    # A column that runs off the axis, or lies in one bin, does not show its median.
    is_known = np.isfinite(ratios) & (columns[[0, -1]].sum(axis=0) < 0.2 * columns.sum(axis=0))
    is_known &= columns.max(axis=0) < 0.95 * columns.sum(axis=0)
    if not is_known.any():
        return energies
    distances = np.log(energies[:, None] / energies[is_known])
    squares = (distances / _SMOOTHING) ** 2
    window = np.exp((squares.min(axis=1, keepdims=True) - squares) / 2)
    return energies * np.exp(window @ ratios[is_known] / window.sum(axis=1))


def _calibrated_edges(
    dataset: Dataset, sample: Sample, channel: Channel, kernel: Kernel, is_selected: bool
) -> tuple[Array, float]:
    """Calibrate the estimator's energy onto the experiment's axis.

    This returns the edges at which its median falls into the same bin as the experiment's, and how far off its scale
    is.
    """
    own, new = _own_medians(dataset, sample, channel, is_selected), kernel.medians(dataset.cells.edges)
    new = np.where(dataset.cells.energies < sample.edges[sample.window[1]], new, np.nan)
    weights = np.where(new > 0, channel.efficiency * channel.process.events, 0)
    if not weights.any():
        return sample.edges, 0.0
    offset = np.sqrt(np.average(np.log(np.where(new > 0, new, own) / own) ** 2, weights=weights))
    return Calibration.through(own, new)(sample.edges), offset


def _merged_classes(kernels: list[Kernel], keeps_classes: bool) -> tuple[tuple[str, ...], Array]:
    """The names of the classes that are fitted, and which of the response's classes each one holds.

    Classes with too few simulated events become one, which joins the next smallest if it is still too small.
    """
    names, counted = kernels[0].classes, [each.class_events for each in kernels if each.class_events is not None]
    events = np.sum(counted, axis=0) if counted else np.full(len(names), np.inf)
    is_thin = (events < FEWEST_IN_A_CLASS) | (not keeps_classes)
    if is_thin.any() and events[is_thin].sum() < FEWEST_IN_A_CLASS:
        is_thin[np.where(is_thin, np.inf, events).argmin()] = True
    if is_thin.all():
        return ALL, np.ones((1, len(names)))
    kept, merging = [name for name, thin in zip(names, is_thin, strict=True) if not thin], np.eye(len(names))[~is_thin]
    if not is_thin.any():
        return names, merging
    return (*kept, "merged"), np.vstack([merging, is_thin])


def _check_true_bins(kernel: Kernel, dataset: Dataset, channel: Channel) -> None:
    if not isinstance(kernel, MigrationMatrix) or kernel.true_bins is not None:
        return
    energies, events = dataset.cells.energies, channel.efficiency * channel.process.events
    is_coarse = (np.histogram(energies, kernel.true_edges)[0] > 1) & kernel.covered
    if np.histogram(energies, kernel.true_edges, weights=events)[0][is_coarse].sum() > 0.2 * events.sum():
        raise InputError(
            "the matrix has wider true bins than the experiment, so the gain depends on what its columns mean. Set the "
            "option true_bins to `events` if it is a histogram of events that fill each true bin, or to `centres` if "
            "it is a formula that was taken at the centre of each"
        )


def _check_samples_are_apart(dataset: Dataset, response: Response) -> None:
    """Refuse overlapping samples, since an event that is in two samples of one beam would be fitted twice."""
    beams: dict[str, set[Beam]] = {}
    for sample in dataset.samples:
        own = beams.setdefault(sample_pattern(response, sample.rule), set())
        own.update(channel.process.beam for channel in sample.channels)
    for one, other in response.provenance.settings.get("overlapping_samples", ()):
        if beams.get(one, set()) & beams.get(other, set()):
            raise InputError(
                f"many events pass the cuts of both {one} and {other}, and would count twice. Let each `select` reject "
                "the other's events, as in cvnnue > 0.85 && cvnnumu < 0.5"
            )


def binnings(dataset: Dataset, swap: Swap) -> Mapping[str, Binning]:
    """The binning of each rule that the response describes. One calibration serves a rule's neutrinos of both signs."""
    _check_samples_are_apart(dataset, swap.response)
    usual, kernels, found = signal_like(dataset), swap.response.kernels, {}
    for sample in dataset.samples:
        names = {channel: name for channel, name in kernel_names(swap, sample, usual).items() if name in kernels}
        if not names:
            continue
        leading = max(names, key=lambda channel: (channel.is_signal, channel.unoscillated.sum()))
        kernel, is_selection = kernels[names[leading]], bool(swap.response.samples)
        _check_true_bins(kernel, dataset, leading)
        full, offset = sample.edges, 0.0
        if not names[leading].startswith("#"):
            full, offset = _calibrated_edges(dataset, sample, leading, kernel, is_selection)
        has_backgrounds = is_selection and any(channel.process.is_neutral_current for channel in names)
        share = np.clip(offset / (_SELECTION_TOLERANCE if has_backgrounds else _TOLERANCE) - 1, 0, 1)
        edges = sample.edges + share * (full - sample.edges)
        prefix = names[leading].rpartition(SAMPLE_MARK)[0]
        of_sample = dict.fromkeys(each for name, each in kernels.items() if name.rpartition(SAMPLE_MARK)[0] == prefix)
        found[sample.rule] = Binning(edges, full, *_merged_classes(list(of_sample), swap.keeps_classes))
    return found
