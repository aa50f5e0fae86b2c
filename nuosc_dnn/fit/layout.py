"""An experiment flattened into the arrays that the kernels read.

Probabilities go into a table of duals, one row for each energy, sign and pair of flavours in use; row 0 is the constant
1. Everything between them and the reconstructed bins is linear, and is multiplied out here into sparse *lines*, one for
each bin of a *part*. A part is the sum of a sample's channels that the nuisances treat alike.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from globes_bridge.model import Channel, Detector
from nuosc_dnn.core.arrays import Array
from nuosc_dnn.experiment.rates import Sources
from nuosc_dnn.experiment.samples import Sample
from nuosc_dnn.oscillation.dual import LANES
from nuosc_dnn.oscillation.parameters import NAMES

UNROLL = 4  # lines are padded to a multiple of this many entries


def _record(integers: str, **others: Any) -> np.dtype[np.void]:
    return np.dtype([*((name, np.int64) for name in integers.split()), *others.items()], align=True)


# The neutrinos of one sign on their way to one detector. ``rows`` is where each pair of flavours starts in the table.
_BEAM = _record(
    "first_energy end_energy first_layer end_layer density", sign=float, filter_width=float, rows=(np.int64, 9)
)
# ``origin`` is the lower edge of the first bin, in bins: an energy scale stretches about zero energy.
_SAMPLE = _record(
    "first_datum first_bin bins all_bins first_part end_part first_column end_column is_summed", origin=float
)
_PART = _record("first_line first_effect end_effect first_shift end_shift", nominal=float)
_EFFECT = _record("parameter column first_shape")


class Layout(NamedTuple):
    beams: NDArray[np.void]
    energies: Array
    lengths: Array
    densities: Array
    samples: NDArray[np.void]
    columns: NDArray[np.int64]  # the parameters that each sample depends on
    parts: NDArray[np.void]
    effects: NDArray[np.void]
    shapes: Array
    shifts: NDArray[np.int64]  # pairs of a parameter and its column
    line_starts: NDArray[np.int64]
    line_rows: NDArray[np.uint32]
    line_weights: Array
    table_rows: int
    by_dm32: bool = False


def _path(detector: Detector) -> tuple[bytes, bytes]:
    return detector.lengths.tobytes(), detector.densities.tobytes()


def density_names(detectors: Sequence[Detector]) -> list[str]:
    """For each detector, the parameter that scales its density. Detectors behind the same rock share one."""
    paths = list(dict.fromkeys(map(_path, detectors)))
    numbers = [paths.index(_path(detector)) + 1 for detector in detectors]
    return ["density_scale" + (f"_{number}" if number > 1 else "") for number in numbers]


class _Part(NamedTuple):
    nominal: float
    effects: dict[str, Array]
    shifts: tuple[str, ...]
    channels: list[tuple[float, Channel]]


def _parts(sample: Sample) -> Iterable[_Part]:
    window = slice(*sample.rule.window)
    bins = len(sample.detector.bin_centers)
    treatments: dict[tuple[Channel, tuple[str, ...]], dict[str, Array]] = {}
    for component in sample.components:
        key = component.term.channel, tuple(shift.name for shift in component.shifts)
        factors = treatments.setdefault(key, defaultdict(lambda: np.zeros(bins)))
        factors[""] += component.term.coefficient * component.nominal
        for nuisance, shape in component.effects:
            factors[nuisance.name] += component.term.coefficient * shape
    parts: dict[object, _Part] = {}
    for (channel, shifts), factors in treatments.items():
        acting = {name: factor[window] for name, factor in sorted(factors.items()) if factor[window].any()}
        if acting:
            first = next(iter(acting.values()))
            scale = first[np.abs(first).argmax()]
            effects = {name: factor / scale for name, factor in acting.items() if name}
            likeness = (shifts, "" in acting, *((name, shape.tobytes()) for name, shape in effects.items()))
            parts.setdefault(likeness, _Part(float("" in acting), effects, shifts, [])).channels.append(
                (scale, channel)
            )
    return parts.values()


class _Builder:
    def __init__(self, names: Sequence[str]) -> None:
        self.index = {name: index for index, name in enumerate(names)}
        self.lists: dict[str, list[Any]] = defaultdict(list)
        self.beams: dict[object, list[Any]] = {}
        self.table_rows = 1
        self.lines = 0

    def extend(self, name: str, values: Iterable[Any]) -> tuple[int, int]:
        first = len(self.lists[name])
        self.lists[name].extend(values)
        return first, len(self.lists[name])

    def first_row(self, detector: Detector, density: int, channel: Channel) -> int:
        key = _path(detector), detector.sampling_edges.tobytes(), detector.filter_width, channel.sign
        if key not in self.beams:
            self.extend("densities", detector.densities)
            ranges = *self.extend("energies", detector.sampling_centers), *self.extend("lengths", detector.lengths)
            self.beams[key] = [*ranges, density, channel.sign, detector.filter_width, [0] * 9]
        rows, pair = self.beams[key][-1], 3 * channel.initial + channel.final
        if not rows[pair]:
            rows[pair] = self.table_rows
            self.table_rows += len(detector.sampling_centers)
        return rows[pair]

    def add_lines(self, sample: Sample, part: _Part, sources: Sources, density: int) -> int:
        bins = slice(None) if part.shifts else slice(*sample.rule.window)
        constant = np.zeros((len(sample.detector.bin_centers), 1))[bins]
        blocks = {0: constant}
        for scale, channel in part.channels:
            matrix, efficiency = channel.smearing.matrix[bins], scale * channel.post_efficiency[bins]
            events = sources.unoscillated(channel)
            fixed = channel.pre_background + (0 if channel.oscillates else events)
            constant[:, 0] += efficiency * (matrix @ fixed) + scale * channel.post_background[bins]
            if channel.oscillates and events.any() and efficiency.any():
                row = self.first_row(sample.detector, density, channel)
                blocks[row] = blocks.get(row, 0) + efficiency[:, None] * matrix * events
        dense = np.hstack([*blocks.values(), np.zeros((len(constant), UNROLL))])
        rows = np.concatenate([*(row + np.arange(block.shape[1]) for row, block in blocks.items()), np.zeros(UNROLL)])
        kept = dense != 0
        kept[:, -UNROLL:] = np.arange(UNROLL) < (-kept.sum(axis=1) % UNROLL)[:, None]
        self.lists["line_lengths"].append(kept.sum(axis=1))
        self.lists["line_rows"].append(np.broadcast_to(rows.astype(np.uint32), kept.shape)[kept])
        self.lists["line_weights"].append(dense[kept])
        self.lines += len(dense)
        return self.lines - len(dense)

    def add_sample(self, sample: Sample, first_datum: int, sources: Sources, density: int) -> None:
        parts = list(_parts(sample))
        nuisances = dict.fromkeys(name for part in parts for name in (*part.effects, *part.shifts))
        column = {name: LANES - 1 + number for number, name in enumerate(nuisances)}
        records = []
        for part in parts:
            effects = [
                (self.index[name], column[name], self.extend("shapes", shape)[0])
                for name, shape in part.effects.items()
            ]
            shifts = [(self.index[name], column[name]) for name in part.shifts]
            first_line = self.add_lines(sample, part, sources, density)
            records.append((first_line, *self.extend("effects", effects), *self.extend("shifts", shifts), part.nominal))
        (least, most), (low, high) = sample.detector.energy_range, sample.rule.window
        columns = [*range(len(NAMES)), density, *(self.index[name] for name in nuisances)]
        bins = len(sample.detector.bin_centers)
        origin = bins * least / (most - least)
        ranges = *self.extend("parts", records), *self.extend("columns", columns)
        self.lists["samples"].append((first_datum + low, low, high - low, bins, *ranges, sample.is_summed, origin))

    def layout(self) -> Layout:
        def array(name: str, dtype: Any = float) -> Any:
            return np.array(self.lists[name], dtype)

        def joined(name: str, dtype: Any) -> Any:
            return np.concatenate([np.empty(0, dtype), *self.lists[name]])

        return Layout(
            beams=np.array([tuple(beam) for beam in self.beams.values()], _BEAM),
            energies=array("energies"),
            lengths=array("lengths"),
            densities=array("densities"),
            samples=array("samples", _SAMPLE),
            columns=array("columns", np.int64),
            parts=array("parts", _PART),
            effects=array("effects", _EFFECT),
            shapes=array("shapes"),
            shifts=array("shifts", np.int64).reshape(-1, 2),
            line_starts=np.append(0, joined("line_lengths", np.int64).cumsum()),
            line_rows=joined("line_rows", np.uint32),
            line_weights=joined("line_weights", float),
            table_rows=self.table_rows,
        )


def lay_out(detectors: Sequence[Detector], samples: Sequence[Sample], names: Sequence[str]) -> Layout:
    """Data are every bin of every sample, in order. ``names`` are the parameters, in order."""
    builder = _Builder(names)
    sources, densities = [Sources(detector) for detector in detectors], density_names(detectors)
    first_datum = 0
    for sample in samples:
        if sample.components and sample.rule.window[1] > sample.rule.window[0]:
            density = builder.index[densities[sample.detector_index]]
            builder.add_sample(sample, first_datum, sources[sample.detector_index], density)
        first_datum += len(sample.detector.bin_centers)
    return builder.layout()
