"""Training events on scratch disk, so that there may be more than fit in memory, and each epoch can smear them anew."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.progress import track
from nuosc_dnn.detector.detector import Detector
from nuosc_dnn.detector.final_states import FinalStates
from nuosc_dnn.detector.observe import observe_final_states
from nuosc_dnn.events.changed import ChangedEvents
from nuosc_dnn.events.model import Events
from nuosc_dnn.events.selection import selected_chunks
from nuosc_dnn.events.source import Source
from nuosc_dnn.reco.card import VALIDATION_SHARE, uniform_hash
from nuosc_dnn.reco.familiarity import Domain, EventSums
from nuosc_dnn.reco.priors import EnergyHistogram, cells

StoredEvents = NDArray[Any]

_ROW = np.dtype(
    [
        ("key", "u8"),
        ("start", "i8"),
        ("stop", "i8"),
        ("energy", "f4"),
        ("weight", "f4"),
        ("neutrino", "i4"),
        ("cell", "i4"),
    ]
)
_PARTICLE_COLUMNS = {"pdg": np.int32, "px": np.float32, "py": np.float32, "pz": np.float32}
# Reading single events from disk would be slow. So runs of neighbouring events are read, and a group of many such runs
# is then shuffled in memory.
_RUN, _GROUP = 128, 131_072


def _first_half(ends: dict[tuple[str, ...], int], events: Events) -> Events:
    return events[events.entry < ends[tuple(events.provenance.inputs.values())]]


def first_halves(source: Source) -> Source:
    """The first half of each file, so that the second half is left for tests."""
    extents: dict[tuple[str, ...], tuple[float, float]] = {}
    for events in filter(len, source.chunks()):
        files = tuple(events.provenance.inputs.values())
        first, last = extents.get(files, (np.inf, 0))
        extents[files] = min(first, events.entry.min()), max(last, events.entry.max())
    ends = defaultdict(int, {files: int(first + last + 1) // 2 for files, (first, last) in extents.items()})
    return ChangedEvents(source, partial(_first_half, ends), source.provenance)


class Store:
    """The training and the validation events, in files that are mapped into memory.

    ``training`` and ``validation`` have a row for each event, and ``states`` gives the particles of any such rows.
    """

    def __init__(self, folder: Path, generators: Sequence[Source], detector: Detector) -> None:
        self.generators, self.histogram = len(generators), EnergyHistogram(len(generators))
        self.held_out: dict[str, float] = {}
        self.entries_read: dict[str, int] = {}
        event_sums, codes, offset, low, high = EventSums(), set(), 0, np.inf, 0.0

        def append(name: str, values: NDArray[Any]) -> None:
            with (folder / name).open("ab") as stream:
                values.tofile(stream)

        for index, generator in enumerate(generators):
            for events in track(selected_chunks(generator), "reading chunks of events"):
                states, rows = FinalStates.of(events), np.empty(len(events), _ROW)
                rows["key"], rows["start"], rows["stop"] = events.key, states.starts + offset, states.stops + offset
                rows["energy"], rows["weight"], rows["neutrino"] = events.energy, events.weight, events.neutrino
                rows["cell"] = cells(events, index)
                is_held_out = uniform_hash(events.key) < VALIDATION_SHARE
                training = rows[~is_held_out]
                append("training", training)
                append("validation", rows[is_held_out])
                for name in _PARTICLE_COLUMNS:
                    append(name, getattr(states, name))
                self.histogram.fill(training["cell"], training["weight"])
                for digest in list(events.provenance.inputs.values()) or [""]:
                    self.held_out[digest] = VALIDATION_SHARE
                for digest in events.provenance.inputs.values():
                    self.entries_read[digest] = max(int(events.entry.max()) + 1, self.entries_read.get(digest, 0))
                seen = observe_final_states(states, detector, 0, atmospheric=False, measures_directions=False)
                event_sums += EventSums.of(events, seen)
                codes.update(states.codes.tolist())
                offset, low, high = (
                    offset + len(states.pdg),
                    min(low, events.energy.min()),
                    max(high, events.energy.max()),
                )

        def mapped(name: str, dtype: Any) -> NDArray[Any]:
            path = folder / name
            return np.asarray(np.memmap(path, dtype, "r")) if path.stat().st_size else np.empty(0, dtype)

        self.training, self.validation = mapped("training", _ROW), mapped("validation", _ROW)
        self.domain: Domain = event_sums.domain((low, high))
        self._particles = {name: mapped(name, dtype) for name, dtype in _PARTICLE_COLUMNS.items()}
        self._codes = np.array(sorted(codes), np.int64)

    def states(self, rows: StoredEvents) -> FinalStates:
        keys, starts, stops = (np.ascontiguousarray(rows[name]) for name in ("key", "start", "stop"))
        return FinalStates(keys, starts, stops, **self._particles, codes=self._codes)

    def shuffled(self, random: np.random.Generator) -> Iterator[StoredEvents]:
        """Give every training event once, in random order, in groups that each come from all over the store."""
        runs = random.permutation(-(-len(self.training) // _RUN))
        for group in np.array_split(runs, -(-len(self.training) // _GROUP)):
            positions = (np.sort(group)[:, None] * _RUN + np.arange(_RUN)).ravel()
            yield random.permutation(self.training[positions[positions < len(self.training)]])
