"""Simulated neutrino interactions, the same whatever file they came from."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.provenance import Provenance

CHUNK_SIZE = 100_000
ARGON = 1000180400

_COLUMNS = ("energy", "neutrino", "charged_current", "weight", "key", "entry", "particles", "target")


def check_chunk_size(size: int) -> None:
    if size < 1:
        raise InputError(f"a chunk must hold at least one event, not {size}")


def flattened(lists: ak.Array) -> tuple[NDArray[np.int64], Any]:
    """The offsets and the content of an array of lists. List i runs from ``offsets[i]`` to ``offsets[i + 1]``."""
    # For lists that are stored end to end already, this takes no time, unlike ak.num and ak.flatten.
    layout = lists.layout if lists.layout.is_list else ak.from_regular(ak.to_packed(ak.drop_none(lists)), 1).layout
    layout = layout.to_ListOffsetArray64(start_at_zero=True)
    offsets = np.asarray(layout.offsets.data)
    return offsets, layout.content[: offsets[-1]]


@dataclass(frozen=True, eq=False, repr=False)
class Events:
    """Events in memory. Each field but ``provenance`` has one entry for each event.

    Attributes:
        energy: The neutrino's true energy in GeV.
        neutrino: Its PDG code; 0 if the file does not say.
        charged_current: Whether the neutrino became a charged lepton on a nucleus.
        weight: How much the event counts; it may be negative.
        key: A number that identifies the event and seeds its smearing. It depends on neither the file's name nor its
            format.
        entry: The event's position in its file, from 0. It tells a model whether the event was among its training set.
        particles: What leaves the nucleus, the primary lepton first: ``pdg``, and ``px``, ``py``, ``pz`` in GeV, with
            the neutrino along +z. Masses follow from ``pdg``.
        target: The PDG code of the nucleus, or 11 if an electron was struck; 0 if the file does not say.

    >>> import nuosc_dnn as nd
    >>> events = nd.read_events()
    >>> antineutrinos = events[events.neutrino < 0]
    >>> len(antineutrinos), antineutrinos.particles.fields
    (50000, ['pdg', 'px', 'py', 'pz'])
    """

    energy: Array
    neutrino: NDArray[np.int32]
    charged_current: NDArray[np.bool_]
    weight: Array
    key: NDArray[np.uint64]
    entry: NDArray[np.int64]
    particles: ak.Array
    target: NDArray[np.int32]
    provenance: Provenance = field(default_factory=Provenance)

    def __len__(self) -> int:
        return len(self.energy)

    def __repr__(self) -> str:
        return f"<{len(self):,} events from {', '.join(self.provenance.inputs) or 'memory'}>"

    def __getitem__(self, which: slice | NDArray[Any]) -> "Events":
        """The events that a slice, a mask or an array of positions picks."""
        columns = {name: getattr(self, name)[which] for name in _COLUMNS}
        columns["particles"] = ak.to_packed(columns["particles"])
        return Events(**columns, provenance=self.provenance)

    @staticmethod
    def concatenate(pieces: Iterable["Events"]) -> "Events":
        """Join several sets of events into one.

        Args:
            pieces: The sets, in their order. There must be at least one.

        >>> import nuosc_dnn as nd
        >>> events = nd.read_events()
        >>> len(nd.Events.concatenate([events[:10], events[-5:]]))
        15
        """
        first, *others = pieces
        if not others:
            return first
        columns = {name: np.concatenate([getattr(piece, name) for piece in (first, *others)]) for name in _COLUMNS}
        return Events(**columns, provenance=first.provenance.including(*(piece.provenance for piece in others)))

    def chunks(self, size: int = CHUNK_SIZE) -> Iterator["Events"]:
        """Give the events in their order, a few at a time.

        Args:
            size: The largest number of events in a chunk.

        >>> import nuosc_dnn as nd
        >>> [len(chunk) for chunk in nd.read_events()[:250].chunks(100)]
        [100, 100, 50]
        """
        check_chunk_size(size)
        for start in range(0, len(self), size):
            yield self if size >= len(self) else self[start : start + size]

    # This makes events in memory a Source: each chunk serves as a part that has been read already.
    parts = chunks

    def read(self) -> "Events":
        """Give these same events. With this, a chunk can stand wherever a part of a ``Source`` is expected.

        >>> import nuosc_dnn as nd
        >>> [len(part.read()) for part in nd.read_events()[:150].parts(100)]
        [100, 50]
        """
        return self
