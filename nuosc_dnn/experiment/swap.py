"""Putting another response into a dataset, with one sample for each event class."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.parameter import Parameter
from nuosc_dnn.experiment.binning import FEWEST_IN_A_CLASS, Binning, Swap, kernel_names, sample_pattern, signal_like
from nuosc_dnn.experiment.dataset import (
    CLASS_MARK,
    CLASS_SHARES,
    Channel,
    Dataset,
    Migration,
    Modifier,
    Sample,
    Unbinned,
    sparse,
)
from nuosc_dnn.experiment.spectra import Spectra
from nuosc_dnn.oscillation.parameters import Parameters
from nuosc_dnn.response.counted import Counted
from nuosc_dnn.response.gaussian import Gaussian
from nuosc_dnn.response.histograms import column_quantiles, rebinned
from nuosc_dnn.response.model import SAMPLE_MARK, ClassMigration, Kernel

Mask = NDArray[np.bool_]

_CORE = 0.2  # of the median energy, to either side
_UNSEEN = 1e-3
_NO_LOSS = 0.999
_NO_CHANGE = 1e-9
_PIVOT = 2.5  # GeV, about which a class migration tilts


class _Columns(NamedTuple):
    """A kernel on a rule's bins, as [class, bin, cell]; the true cells that it covers; and each class's source."""

    by_class: Array
    covered: Mask
    unbinned: Sequence[Unbinned | None]


class _Described(NamedTuple):
    """The factors of a channel's new response. ``left`` is the experiment's own matrix in the cells that keep it."""

    columns: _Columns
    bin_efficiency: Array
    cell_efficiency: Array
    left: Array
    modifiers: list[list[Modifier]]  # for each nuisance parameter, one in each class


def class_shares(counts: Array) -> Array:
    """Each class's share of each bin, from counts as [class, bin]. The classes share an empty bin evenly."""
    total = counts.sum(axis=0)
    return np.divide(counts, total, out=np.full_like(counts, 1 / len(counts)), where=total > 0)


def _energy_only(channel: Channel, total: Array, covered: Mask, bin_efficiency: Array, edges: Array) -> Array:
    """The cells' efficiencies with which each true energy keeps its selected events, less those that are lost.

    Cells that are not covered keep the experiment's own migration, and lose the same share as the others do on average.
    """
    own = channel.migration
    before, after = own.bin_efficiency @ own.matrix, bin_efficiency @ total
    # A formula's column lacks what falls off the axis, whereas a listed column lacks what is not selected.
    own_sum = own.matrix.sum(axis=0)
    on_axis, listed_efficiency = (np.ones_like(own_sum), own_sum) if own.widths is None else (own_sum, 1.0)
    kept = np.minimum(total.sum(axis=0) / np.maximum(on_axis, 1e-300), 1)
    scale = np.divide(before * kept, after, out=np.zeros_like(before), where=after > 0)
    # Events that go to bins of low efficiency are lost too. So no column is raised more than its core alone needs.
    middle = np.nan_to_num(column_quantiles(total, edges))
    core = total * ((edges[1:, None] > (1 - _CORE) * middle) & (edges[:-1, None] < (1 + _CORE) * middle))
    in_core = bin_efficiency @ core
    most = np.maximum(
        listed_efficiency, np.divide(before * core.sum(axis=0), in_core, out=0 * before, where=in_core > 0)
    )
    events = channel.efficiency * channel.process.events * covered
    elsewhere = np.average(kept, weights=events) if events.any() else 1.0
    return own.cell_efficiency * np.where(covered, np.minimum(scale, most), elsewhere if elsewhere < _NO_LOSS else 1.0)


def _migration_modifiers(
    migrations: Sequence[ClassMigration], binning: Binning, energies: Array, counts: Mapping[Channel, Array]
) -> Iterator[tuple[Channel, list[Modifier]]]:
    """For each channel that a migration moves, its modifier in each class. ``counts`` are [class, bin]."""
    for migration in migrations:
        if moved := [channel for channel in counts if channel.process.species in migration.species]:
            place = (binning.merging @ migration.coordinates / binning.merging.sum(axis=1))[:, None]
            shapes = place - (place * class_shares(np.sum([counts[each] for each in moved], axis=0))).sum(axis=0)
            shapes = shapes * (np.tanh(np.log(energies / _PIVOT)) if migration.is_tilt else 1)
            parameter = Parameter(migration.name, migration.error)
            modifiers = [Modifier(parameter, "bins", shape, source=CLASS_SHARES) for shape in shapes]
            yield from ((channel, modifiers) for channel in moved if shapes.any())


def _with_every_process(sample: Sample, dataset: Dataset, swap: Swap) -> Sample:
    """Add the processes that a selection lets in, and that the definition has only in other rules, as background."""
    pattern, backgrounds = sample_pattern(swap.response, sample.rule), [c for c in sample.channels if not c.is_signal]
    like = backgrounds[-1] if backgrounds else replace(sample.channels[0], is_signal=False, modifiers=())
    nothing = Migration(
        "none", csr_array(like.migration.matrix.shape), np.ones(len(sample)), np.ones(len(dataset.cells))
    )
    channels = list(sample.channels)
    for process in sorted(dataset.processes, key=lambda each: -each.events.sum()):
        known = {(each.process.beam, each.process.initial, each.process.species) for each in channels}
        is_missing = (process.beam, process.initial, process.species) not in known and process.events.any()
        is_of_beam = any(beam == process.beam for beam, _, _ in known)
        if is_missing and is_of_beam and pattern + SAMPLE_MARK + process.species in swap.response.kernels:
            name = f"{sample.rule}_{process.beam.name}_{'emt'[process.initial]}_to_{process.species}"
            channels.append(
                replace(like, name=name, process=process, migration=nothing, counts=0 * like.counts, coefficient=1.0)
            )
    return replace(sample, channels=tuple(channels))


class _Swapper:
    """Puts one response into one dataset. ``defined_edges`` are the true edges before any refinement."""

    def __init__(self, dataset: Dataset, swap: Swap, defined_edges: Array) -> None:
        self.dataset, self.swap, self.defined_edges = dataset, swap, defined_edges
        self.usual = signal_like(dataset)
        # Backgrounds are divided among the classes at the default truth, so that the division tells the fit nothing.
        self.spectra = Spectra(dataset, Parameters())
        self.columns: dict[object, _Columns] = {}
        self.own_events: dict[str, Array] = {}  # by species, in each cell that keeps the experiment's own response
        self.all_events = 0.0
        self.lacking: set[str] = set()
        self.is_any_replaced = False

    def _on_grid(self, kernel: Kernel, edges: Array, at_centers: bool) -> tuple[Array, Mask]:
        true_edges, defined = self.dataset.cells.edges, self.defined_edges
        if len(true_edges) == len(defined):
            matrix = kernel.on_grid(true_edges, edges, at_centers)
            return matrix.probabilities, matrix.covered
        # A matrix on the definition's true bins is treated as the definition's own are: it holds for all of a bin.
        given = getattr(kernel, "true_edges", true_edges)
        is_as_defined = (
            given is None
            or np.isin(given[(given >= defined[0]) & (given <= defined[-1])].round(9), defined.round(9)).all()
        )
        if is_as_defined and (given is None or np.histogram((defined[1:] + defined[:-1]) / 2, given)[0].max() == 1):
            matrix = kernel.on_grid(defined, edges)
            parent = np.searchsorted(defined, self.dataset.cells.energies) - 1
            return matrix.probabilities[..., parent], matrix.covered[parent]
        matrix = kernel.on_grid(true_edges, edges)
        return matrix.probabilities, matrix.covered

    def _columns(self, kernel: Kernel, binning: Binning, edges: Array, channel: Channel) -> _Columns:
        # Where GLoBES takes a formula at the centres of the true bins, so is the one that replaces it.
        is_refined = len(self.dataset.cells.edges) > len(self.defined_edges) or bool(self.dataset.cells.averaging)
        at_centers = channel.migration.widths is not None and isinstance(kernel, Gaussian) and not is_refined
        key = kernel, edges.tobytes(), binning.merging.tobytes(), at_centers
        if key not in self.columns:
            values, covered = self._on_grid(kernel, edges, at_centers)
            if len(binning.merging) < len(values):
                values = np.tensordot(binning.merging, values, 1)
            if len(values) > 1 and kernel.class_events is not None:
                # No class is ruled out in a bin just because none of its simulated events fell there.
                usual = binning.merging @ kernel.class_events / max(kernel.class_events.sum(), 1e-300)
                values = (1 - _UNSEEN) * values + _UNSEEN * usual[:, None, None] * values.sum(axis=0)
            unbinned = [
                None if hasattr(kernel, "true_edges") else Unbinned(kernel, row, edges, at_centers)
                for row in binning.merging
            ]
            self.columns[key] = _Columns(values, covered, unbinned)
        return self.columns[key]

    def _covered(self, sample: Sample, channel: Channel, new: _Columns) -> Mask:
        if (other := self.swap.within) is None:
            return new.covered
        kernel = other.kernels.get(sample_pattern(other, sample.rule) + SAMPLE_MARK + channel.process.species)
        kernel = kernel.smooth if isinstance(kernel, Counted) else kernel  # which covers the same, and is quicker
        ends = sample.edges[[0, -1]]
        return new.covered & (kernel is not None and kernel.on_grid(self.dataset.cells.edges, ends).covered)

    def _efficiencies(
        self, channel: Channel, total: Array, covered: Mask, bins: Array, edges: Array
    ) -> tuple[Array, Array]:
        """The efficiencies of the bins and of the cells that go with the new matrix, which is ``total`` in all."""
        if not self.swap.response.samples:
            return bins, _energy_only(channel, total, covered, bins, edges)
        selected, own = total.sum(axis=0), channel.migration.cell_efficiency
        as_before = np.divide(channel.efficiency, selected, out=np.zeros_like(selected), where=selected > 0)
        cells = (as_before if self.swap.part == "energy" else 1.0) / (channel.coefficient or np.inf)
        return np.ones_like(bins), np.where(covered, cells, own)

    def _variations(self, name: str, binning: Binning, channel: Channel, covered: Mask) -> Iterator[list[Modifier]]:
        """For each systematic that came with a selection's events, its modifier in each class."""
        for variation in () if self.swap.is_known else self.swap.response.variations:
            if all(name in kernels for kernels in variation.kernels):
                nominal, *varied = (
                    self._columns(each[name], binning, binning.edges, channel) for each in variation.kernels
                )
                changes = np.array([(each.by_class - nominal.by_class) * (covered & each.covered) for each in varied])
                if np.abs(changes).max() > _NO_CHANGE:
                    parameter, knots = Parameter(variation.name, 1.0), variation.sigmas[1:]
                    templates = (tuple(map(sparse, of_class)) for of_class in changes.swapaxes(0, 1))
                    yield [Modifier(parameter, "response", 1.0, each, knots, source="table") for each in templates]

    def account(self, sample: Sample, channel: Channel, covered: Mask | None) -> None:
        """Count the events that keep the experiment's own response. Without a kernel, ``covered`` is None."""
        events = (sample.is_fitted @ channel.response) * self.spectra.interactions(channel.process)
        self.all_events += events.sum()
        species = channel.process.species
        if covered is None:
            self.lacking.add(species)
        else:
            events, self.is_any_replaced = events * ~covered, self.is_any_replaced or bool(covered.any())
        self.own_events[species] = self.own_events.get(species, 0) + events

    def samples(self, sample: Sample, binning: Binning, own: Binning, edges: Mapping[str, Array]) -> Iterator[Sample]:
        """The rule's sample in each class. ``own`` is the binning that the response would have by itself.

        ``edges`` are those of each signal channel, which keeps them where it is a background to another rule too.
        """
        swap, kernels = self.swap, self.swap.response.kernels
        is_whole_selection = bool(swap.response.samples) and swap.part != "energy"
        if swap.response.samples and swap.part == "all":
            sample = _with_every_process(sample, self.dataset, swap)
        # Mock data on another energy scale than the model's take the events that keep their own response along.
        sources = sample.edges if binning is own else np.interp(binning.calibrated, own.calibrated, sample.edges)
        described: dict[Channel, _Described] = {}
        for channel, name in kernel_names(swap, sample, self.usual).items():
            if name not in kernels:
                self.account(sample, channel, None)
                continue
            used = sample.edges if name.startswith("#") else edges.get(channel.name, binning.edges)
            new = self._columns(kernels[name], binning, used, channel)
            covered = self._covered(sample, channel, new)
            self.account(sample, channel, covered)
            # A selection says how many events of a process there are, however many channels the rule has for it.
            is_first = not (is_whole_selection and any(each.process is channel.process for each in described))
            if not (is_first and (covered == new.covered).all()):
                new = new._replace(by_class=new.by_class * (covered & is_first))
            # Whether an event is selected does not depend on the scale of its energy, so the efficiency follows it.
            bins = np.interp((sources[1:] + sources[:-1]) / 2, sample.energies, channel.migration.bin_efficiency)
            left = channel.migration.matrix.toarray() * ~covered
            if binning is not own:
                left = rebinned(left, sample.edges, sources[:, None])
            efficiencies = self._efficiencies(channel, new.by_class.sum(axis=0), covered, bins, sample.edges)
            modifiers = (
                list(self._variations(name, binning, channel, covered)) if is_whole_selection and is_first else []
            )
            described[channel] = _Described(new, *efficiencies, left, modifiers)
        yield from self._classes(sample, binning, described)

    def _classes(self, sample: Sample, binning: Binning, described: dict[Channel, _Described]) -> Iterator[Sample]:
        """Make a sample for each class. What the response does not describe divides among them as the signal does."""
        has_classes = len(binning.classes) > 1
        if has_classes and sample.statistic.kind == "custom":
            raise InputError(
                f"rule {sample.rule} has its own χ², {sample.statistic.name!r}, and cannot be cut into event classes"
            )
        counts = {
            channel: new.columns.by_class
            @ (new.cell_efficiency * self.spectra.interactions(channel.process))
            * (channel.coefficient * new.bin_efficiency)
            for channel, new in described.items()
        }
        of_signal = [each for channel, each in counts.items() if channel.name in self.usual] or list(counts.values())
        if has_classes and not self.swap.is_known:
            pattern = sample_pattern(self.swap.response, sample.rule)
            migrations = [each for each in self.swap.response.migrations if each.sample == pattern]
            for channel, modifiers in _migration_modifiers(migrations, binning, sample.energies, counts):
                described[channel].modifiers.append(modifiers)
        shares = class_shares(np.sum(of_signal, axis=0))
        by_class = zip(*(_in_classes(each, described.get(each), shares) for each in sample.channels), strict=True)
        for name, channels in zip(binning.classes, by_class, strict=True):
            named = (
                (replace(each, name=each.name + CLASS_MARK + name) for each in channels) if has_classes else channels
            )
            yield replace(sample, channels=tuple(named), event_class=name if has_classes else "")

    def notes(self) -> Iterator[str]:
        kept = {species: events for species, events in self.own_events.items() if events.any()}
        if not kept:
            return
        whole = [species for species in kept if species in self.lacking]
        places = [f"for {', '.join(whole)}"] if whole else []
        if partly := [events > 0 for species, events in kept.items() if species not in whole]:
            edges = self.dataset.cells.edges
            turns = np.flatnonzero(np.diff(np.any(partly, axis=0), prepend=False, append=False)).reshape(-1, 2)
            ranges = ", ".join(f"{edges[first]:.4g}–{edges[end]:.4g}" for first, end in turns)
            places.append(f"at true energies of {ranges} GeV")
        events = sum(each.sum() for each in kept.values())
        yield (
            f"The experiment's own response stands {' and '.join(places)}, which the new one does not cover. That is "
            f"{events:,.1f} of the {self.all_events:,.0f} fitted events that it is meant for "
            f"({events / self.all_events:.1%})."
        )


def _in_classes(channel: Channel, new: _Described | None, shares: Array) -> Iterator[Channel]:
    """The channel's part in each class. What keeps its own response is there with that class's share of each bin."""
    own = channel.migration
    if new is None:
        for share in shares:
            migration = replace(own, bin_efficiency=share * own.bin_efficiency)
            yield replace(channel, migration=migration, counts=share * channel.counts)
        return
    rows = np.divide(own.bin_efficiency, new.bin_efficiency, out=0 * own.bin_efficiency, where=new.bin_efficiency > 0)
    left = rows[:, None] * new.left
    for number, share in enumerate(shares):
        matrix, unbinned = sparse(new.columns.by_class[number] + share[:, None] * left), new.columns.unbinned[number]
        migration = Migration(channel.name, matrix, new.bin_efficiency, new.cell_efficiency, unbinned=unbinned)
        part = replace(channel, migration=migration, counts=share * channel.counts)
        yield part.modified(*(each[number] for each in new.modifiers))


def swapped(
    dataset: Dataset, swap: Swap, defined_edges: Array, own: Mapping[str, Binning], analysed: Mapping[str, Binning]
) -> tuple[Dataset, bool]:
    """The dataset with the response in it, and whether that changed any true cell.

    ``own`` are the response's binnings. ``analysed`` are those to use, which for mock data are the fitted model's.
    """
    swapper, samples, notes = _Swapper(dataset, swap, defined_edges), [], []
    used = {
        each.rule: analysed.get(each.rule) or replace(own[each.rule], edges=each.edges, calibrated=each.edges)
        for each in dataset.samples
        if each.rule in own
    }
    signal = ((each.rule, channel) for each in dataset.samples[::-1] for channel in each.channels if channel.is_signal)
    edges = {channel.name: used[rule].edges for rule, channel in signal if rule in used and not swap.response.samples}
    for sample in dataset.samples:
        if (binning := used.get(sample.rule)) is None:
            for channel in kernel_names(swap, sample, swapper.usual):
                swapper.account(sample, channel, None)
            samples.append(sample)
            continue
        if binning.merging.shape[1] != own[sample.rule].merging.shape[1]:
            raise InputError("the data's response and the fit's must have the same classes")
        samples += swapper.samples(sample, binning, own[sample.rule], edges)
        if swap.keeps_classes and (merged := int(binning.merging[-1].sum())) > 1:
            notes.append(
                f"{merged} event classes were merged, since a class needs {FEWEST_IN_A_CLASS} simulated events."
            )
    all_notes = tuple(dict.fromkeys([*dataset.notes, *notes, *swapper.notes()]))
    return replace(dataset, samples=tuple(samples), notes=all_notes), swapper.is_any_replaced
