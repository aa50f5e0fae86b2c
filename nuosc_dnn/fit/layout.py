"""An experiment's datasets, flattened into the arrays that the compiled forward model reads.

Everything between the table of probabilities and the reconstructed bins is linear, and is multiplied out here.

A *part* is the sum of a sample's channels that have the same modifiers. Its response is stored in *strips* of eight
bins, and a strip keeps only the rows of the table that reach it. A *group* holds the parts that share their modifiers
of the energy, and is rebinned once.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from nuosc_dnn.core.arrays import Array, record
from nuosc_dnn.experiment.dataset import Channel, Dataset, Modifier, Sample, Statistic, rescaled_entries
from nuosc_dnn.experiment.spectra import transition_of
from nuosc_dnn.oscillation.dual import LANES
from nuosc_dnn.oscillation.physics import Physics
from nuosc_dnn.oscillation.table import NONE, Flights, TableRows

STRIP = 8  # bins
LAST_BIT = 62
FORMS = ("plain", "sin2_", "sin2_2", "dm31", "dm32")  # of the quantity that a prior is on

PRIOR = record("form", period=float)
# ``bins`` are those that are computed: all where the energy can shift, and otherwise those that are fitted.
# ``origin`` is the lower edge of the first bin, in bins, since GLoBES's calibration stretches about zero energy.
_SAMPLE = record(
    "first_place bins energy_bins first_edge first_group end_group first_column blocks density is_summed", origin=float
)
# ``used_blocks`` has a bit for each block of nuisances that the parts write to. The last bit stands for all the rest.
_GROUP = record("first_part end_part first_effect end_effect used_blocks")
_PART = record(
    "first_strip constant first_effect end_effect first_shift end_shift "
    "first_row cells first_cell_shape first_cell_effect end_cell_effect",
    nominal=float,
    scales_unshifted=np.int64,
)
# A parameter, its column in the sample's Jacobian, its shape, and the pieces of its spline if it has one.
_EFFECT = record("parameter column shape first_piece end_piece")


class Layout(NamedTuple):
    samples: NDArray[np.void]
    places: NDArray[np.int64]  # of each computed bin in the data
    saturation: Array  # of each computed bin
    columns: NDArray[np.int64]  # the nuisance parameter in each column of each sample's Jacobian
    groups: NDArray[np.void]
    parts: NDArray[np.void]
    effects: NDArray[np.void]
    shapes: Array
    cell_shapes: Array  # [modifiers in blocks of eight, cell, modifier in the block]
    pieces: Array  # of splines: where each starts, its origin, and four coefficients in rising powers
    strip_starts: NDArray[np.int64]
    strip_rows: NDArray[np.uint32]
    strip_weights: Array  # [entry, bin in the strip]
    table_rows: int
    priors: NDArray[np.void] = np.empty(0, PRIOR)
    dm21: int = NONE  # the places of the splittings
    dm31: int = NONE
    by_dm32: bool = False


def statistic_of(sample: Sample, systematics: bool) -> Statistic:
    return sample.statistic if systematics else sample.statistic_off


def density_names(datasets: Sequence[Dataset]) -> list[str]:
    """For each dataset, the parameter that scales its density. Detectors behind the same rock share one."""
    rocks = [dataset.cells.rock for dataset in datasets]
    distinct = list(dict.fromkeys(rocks))
    return ["density_scale" + (f"_{distinct.index(rock) + 1}" if rock != distinct[0] else "") for rock in rocks]


def spline_pieces(knots: Sequence[float], chosen: int) -> Array:
    """The natural cubic spline that is 1 at one knot, and 0 at the others and at zero. Its ends are straight."""
    x = np.sort([0.0, *knots])
    y, widths = 1.0 * (x == knots[chosen]), np.diff(x)
    chords, bends = np.diff(y) / widths, np.zeros(len(x))
    system = np.diag(2 * (widths[1:] + widths[:-1]))
    inner = np.arange(len(system) - 1)
    system[inner, inner + 1] = system[inner + 1, inner] = widths[1:-1]
    bends[1:-1] = np.linalg.solve(system, 6 * np.diff(chords))
    slopes = chords - widths * (2 * bends[:-1] + bends[1:]) / 6
    last_slope = chords[-1] + widths[-1] * bends[-2] / 6
    cubics = np.transpose([x[:-1], x[:-1], y[:-1], slopes, bends[:-1] / 2, np.diff(bends) / (6 * widths)])
    return np.vstack([[-np.inf, x[0], y[0], slopes[0], 0, 0], cubics, [x[-1], x[-1], y[-1], last_slope, 0, 0]])


class _Effect(NamedTuple):
    """A modifier, with the places of its shape and of its spline in the layout."""

    name: str
    shape: int = 0
    pieces: tuple[int, int] = (0, 0)


class _Treatment(NamedTuple):
    """All that channels must have in common to be summed into one part."""

    nominal: float
    effects: tuple[_Effect, ...]
    shifts: tuple[str, ...] = ()
    cell_effects: tuple[str, ...] = ()
    cell_shapes: int = 0
    row: int = 0  # of the table, where there are modifiers of the cells


class _Term(NamedTuple):
    """What one transition adds to a part: a matrix, with a factor on each of its bins and the events in each cell."""

    first_row: int  # of the transition in the table
    matrix: csr_array
    bin_factors: Array
    events: Array


@dataclass
class _ChannelSum:
    constant: Array
    terms: list[_Term] = field(default_factory=list)


class _Builder:
    def __init__(self, index: Mapping[str, int], physics: Physics) -> None:
        self.index, self.physics, self.rows = index, physics, TableRows()
        self.records: dict[str, list[Any]] = defaultdict(list)
        self.arrays: dict[str, list[Any]] = defaultdict(list)
        self.sizes: dict[str, int] = defaultdict(int)
        self.known: dict[object, Any] = {}

    def extend(self, name: str, records: Iterable[Any]) -> tuple[int, int]:
        first = len(self.records[name])
        self.records[name].extend(records)
        return first, len(self.records[name])

    def append(self, name: str, array: Any) -> int:
        self.arrays[name].append(array)
        self.sizes[name] += len(array)
        return self.sizes[name] - len(array)

    def shared(self, name: str, array: Array) -> int:
        """Where an array starts. Equal ones are stored once, so that their places tell that they are equal."""
        key = name, array.tobytes()
        if key not in self.known:
            self.known[key] = self.append(name, array)
        return self.known[key]

    def spline(self, knots: tuple[float, ...], chosen: int) -> tuple[int, int]:
        if (knots, chosen) not in self.known:
            self.known[knots, chosen] = self.extend("pieces", spline_pieces(knots, chosen))
        return self.known[knots, chosen]

    def add_strips(self, terms: Sequence[_Term], rank: NDArray[np.int64], bins: int) -> int:
        """Store a part's response in strips, and return the first.

        ``rank`` is each bin's place among those computed.
        """
        if not terms:
            return NONE
        firsts, cells = list(dict.fromkeys(term.first_row for term in terms)), len(terms[0].events)
        pieces = []
        for first, matrix, bin_factors, events in terms:
            lengths = matrix.indptr[1:] - matrix.indptr[:-1]
            weights = rescaled_entries(matrix, bin_factors, events)
            pieces.append((rank.repeat(lengths), matrix.indices + cells * firsts.index(first), weights))
        at, source, weights = map(np.concatenate, zip(*pieces, strict=True))
        kept = np.flatnonzero((at != NONE) & (weights != 0))
        at, rows = at[kept], np.add.outer(firsts, np.arange(cells)).ravel()
        keys = at // STRIP * len(rows) + source[kept]
        is_used = np.zeros((-(-bins // STRIP), len(rows)), bool)
        is_used.ravel()[keys] = True
        used = np.flatnonzero(is_used)
        entry = np.empty(is_used.size, np.int64)
        entry[used] = np.arange(0, STRIP * len(used), STRIP)
        self.append("strip_rows", rows[used % len(rows)].astype(np.uint32))
        self.append("strip_weights", np.bincount(entry[keys] + at % STRIP, weights[kept], STRIP * len(used)))
        return self.append("strip_lengths", is_used.sum(axis=1))

    def layout(self, table_rows: int) -> Layout:
        def records(name: str, dtype: Any) -> Any:
            return np.array(self.records[name], dtype)

        def joined(name: str, dtype: Any = float) -> Any:
            return np.concatenate([np.empty(0, dtype), *self.arrays[name]], dtype=dtype)

        return Layout(
            samples=records("samples", _SAMPLE),
            places=joined("places", np.int64),
            saturation=joined("saturation"),
            columns=records("columns", np.int64),
            groups=records("groups", _GROUP),
            parts=records("parts", _PART),
            effects=records("effects", _EFFECT),
            shapes=joined("shapes"),
            cell_shapes=joined("cell_shapes"),
            pieces=records("pieces", float).reshape(-1, 6),
            strip_starts=np.append(0, joined("strip_lengths", np.int64).cumsum()),
            strip_rows=joined("strip_rows", np.uint32),
            strip_weights=joined("strip_weights"),
            table_rows=table_rows,
        )


class _SampleBuilder:
    """Sorts one sample's channels into groups and parts."""

    def __init__(self, builder: _Builder, dataset: Dataset, sample: Sample, density: int, systematics: bool) -> None:
        self.builder, self.dataset, self.sample, self.density = builder, dataset, sample, density
        self.systematics, self.statistic = systematics, statistic_of(sample, systematics)
        kinds = {each.acts_on for channel in sample.channels for each in channel.modifiers if each.is_on == systematics}
        can_shift = bool(kinds & {"energy", "globes_energy"})
        self.size = len(sample)
        self.computed = np.flatnonzero(sample.is_fitted | can_shift)
        self.groups: dict[tuple[_Effect, ...], dict[_Treatment, _ChannelSum]] = defaultdict(dict)
        # What modifiers add to processes that do not oscillate is known now, and needs no folding later.
        self.additions: dict[tuple[_Effect, ...], dict[_Effect, Array]] = defaultdict(dict)
        self.shapes: dict[tuple[int, bool], int] = {}
        for channel in sample.channels:
            self.add_channel(channel)

    def shape(self, modifier: Modifier) -> int:
        is_at_edges = modifier.acts_on == "energy"
        key = id(modifier.shape), is_at_edges
        if key not in self.shapes:
            values = modifier.shape + np.zeros(len(self.sample.edges) if is_at_edges else self.size)
            self.shapes[key] = self.builder.shared("shapes", values if is_at_edges else values[self.computed])
        return self.shapes[key]

    def part(self, group: tuple[_Effect, ...], treatment: _Treatment) -> _ChannelSum:
        return self.groups[group].setdefault(treatment, _ChannelSum(np.zeros(self.size)))

    def add_constant(self, group: tuple[_Effect, ...], effect: _Effect, counts: Array) -> None:
        self.additions[group][effect] = self.additions[group].get(effect, 0.0) + counts

    def add_channel(self, channel: Channel) -> None:
        process, cells = channel.process, self.dataset.cells
        acting: dict[str, list[Modifier]] = defaultdict(list)
        for modifier in channel.modifiers:
            if modifier.is_on == self.systematics:
                acting[modifier.acts_on].append(modifier)
        group, effects = (
            tuple(sorted(_Effect(each.parameter.name, self.shape(each)) for each in acting[kind]))
            for kind in ("energy", "bins")
        )
        nominal = 1.0 if channel.is_signal else self.statistic.background_scale
        treatment = _Treatment(nominal, effects, tuple(each.parameter.name for each in acting["globes_energy"]))
        cell_names = tuple(each.parameter.name for each in acting["cells"])
        cell_shapes = np.zeros((-(-len(cell_names) // LANES) * LANES, len(cells)))
        for number, modifier in enumerate(acting["cells"]):
            cell_shapes[number] = modifier.shape
        templates: dict[int, tuple[csr_array, list[tuple[Modifier, tuple[int, int]]]]] = {}
        for modifier in acting["response"]:
            for knot, template in enumerate(modifier.templates):
                pieces = self.builder.spline(tuple(modifier.knots), knot)
                templates.setdefault(id(template), (template, []))[1].append((modifier, pieces))

        transition = transition_of(process, cells, self.builder.physics)
        if not process.events.any():
            if channel.counts.any():
                self.part(group, treatment).constant += channel.coefficient * channel.counts
        elif isinstance(transition, tuple):
            row = self.builder.rows.first(cells, self.density, *transition)
            if cell_names:
                in_blocks = cell_shapes.reshape(-1, LANES, len(cells)).transpose(0, 2, 1).ravel()
                first_shape = self.builder.shared("cell_shapes", in_blocks)
                treatment = treatment._replace(cell_effects=cell_names, cell_shapes=first_shape, row=row)
            part = self.part(group, treatment)
            part.constant += channel.coefficient * channel.counts
            migration = channel.migration
            factors = channel.coefficient * migration.bin_efficiency, migration.cell_efficiency * process.events
            part.terms.append(_Term(row, migration.matrix, *factors))
            for template, users in templates.values():
                weights = tuple(_Effect(each.parameter.name, self.shape(each), pieces) for each, pieces in users)
                self.part(group, _Treatment(0.0, weights)).terms.append(
                    _Term(row, template, np.ones(self.size), process.events)
                )
        else:
            events = process.events * transition
            self.part(group, treatment).constant += channel.spectrum(events)
            if cell_names:
                for name, counts in zip(cell_names, (channel.response @ (cell_shapes * events).T).T, strict=False):
                    self.add_constant(group, _Effect(name), counts)
            for template, users in templates.values():
                counts = template @ events
                for modifier, pieces in users:
                    self.add_constant(group, _Effect(modifier.parameter.name, 0, pieces), modifier.shape * counts)

    def finish(self, first_datum: int) -> None:
        builder, sample, computed = self.builder, self.sample, self.computed
        for group, additions in self.additions.items():
            effects = tuple(
                effect._replace(shape=builder.append("shapes", counts[computed]))
                for effect, counts in additions.items()
            )
            self.part(group, _Treatment(0.0, effects)).constant += 1.0
        used = [
            {
                builder.index[name]
                for each in parts
                for name in (*(effect.name for effect in each.effects), *each.shifts, *each.cell_effects)
            }
            for parts in self.groups.values()
        ]
        # Parameters that the same groups use lie together, so that a group can skip the blocks of the others.
        every = {builder.index[effect.name] for group in self.groups for effect in group}.union(*used)
        columns = sorted(every, key=lambda parameter: (*(parameter in each for each in used), parameter))
        column = {parameter: number for number, parameter in enumerate(columns)}
        columns += [NONE] * (-len(columns) % LANES)
        rank = np.full(self.size, NONE)
        rank[computed] = np.arange(len(computed))

        def stored(effects: Iterable[_Effect]) -> tuple[int, int]:
            index = builder.index
            return builder.extend("effects", ((index[n], column[index[n]], at, *pieces) for n, at, pieces in effects))

        def part_record(treatment: _Treatment, part: _ChannelSum) -> tuple[Any, ...]:
            return (
                builder.add_strips(part.terms, rank, len(computed)),
                builder.shared("shapes", part.constant[computed]),
                *stored(treatment.effects),
                *stored(map(_Effect, treatment.shifts)),
                treatment.row,
                len(self.dataset.cells),
                treatment.cell_shapes // LANES,
                *stored(map(_Effect, treatment.cell_effects)),
                treatment.nominal,
                self.statistic.name == "chiMultiExp",
            )

        bits = ({1 << min(column[parameter] // LANES, LAST_BIT) for parameter in each} for each in used)
        groups = [
            (*builder.extend("parts", [part_record(*each) for each in parts.items()]), *stored(group), sum(own))
            for (group, parts), own in zip(self.groups.items(), bits, strict=True)
        ]
        builder.append("saturation", (sample.saturation + np.zeros(self.size))[computed])
        (least, most), energy_bins = self.dataset.energy_range, len(sample.edges) - 1
        fields = (
            builder.append("places", np.where(sample.is_fitted[computed], first_datum + computed, NONE)),
            len(computed),
            energy_bins,
            builder.shared("shapes", np.asarray(sample.edges, float)),
            *builder.extend("groups", groups),
            builder.extend("columns", columns)[0],
            len(columns) // LANES,
            self.density,
            self.statistic.kind == "summed",
            energy_bins * least / (most - least),
        )
        builder.records["samples"].append(fields)


def lay_out(
    datasets: Sequence[Dataset], physics: Physics, names: Sequence[str], systematics: bool
) -> tuple[Layout, Flights]:
    """Flatten the datasets. The data are every bin of every sample, and ``names`` are the parameters, in order."""
    builder, first_datum = _Builder({name: index for index, name in enumerate(names)}, physics), 0
    for dataset, density in zip(datasets, density_names(datasets), strict=True):
        for sample in dataset.samples:
            if statistic_of(sample, systematics).kind in ("binned", "summed") and sample.window[1] > sample.window[0]:
                _SampleBuilder(builder, dataset, sample, builder.index[density], systematics).finish(first_datum)
            first_datum += len(sample)
    flights = builder.rows.flights()
    return builder.layout(flights.rows), flights
