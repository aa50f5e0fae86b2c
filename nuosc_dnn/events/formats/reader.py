"""The base classes of the readers for ROOT trees and for text, and the helpers that they share."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import awkward as ak
import numpy as np

from nuosc_dnn.core.arrays import AnyArray, Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.events.model import flattened
from nuosc_dnn.events.particles import ParticleList, is_in_potential
from nuosc_dnn.events.record import RawEvents

_GENERATORS = {name.lower(): name for name in ("NuWro", "GENIE", "GiBUU", "NEUT", "Achilles")}
_LARGEST_PASS = 1_000_000  # entries in memory at a time


@dataclass(frozen=True)
class Branches:
    """A range of entries of a ROOT tree, as flat arrays."""

    tree: Any
    start: int
    stop: int

    def __len__(self) -> int:
        return self.stop - self.start

    def __contains__(self, name: str) -> bool:
        return name in self.tree

    def __getitem__(self, name: str) -> AnyArray:
        """A branch with one number for each event."""
        return self.array(name).to_numpy()

    def get(self, name: str, default: float) -> AnyArray:
        return self[name] if name in self else np.full(len(self), default)

    def array(self, name: str) -> ak.Array:
        if name not in self:
            raise InputError(f"the tree {self.tree.name} lacks the branch {name}. Make the file again with it")
        return self.tree[name].array(entry_start=self.start, entry_stop=self.stop)

    def of_whole_tree(self, name: str) -> Iterator[AnyArray]:
        """Read a branch that has one number for each event, over the whole tree, in several parts."""
        for start in range(0, self.tree.num_entries, _LARGEST_PASS):
            yield Branches(self.tree, start, min(start + _LARGEST_PASS, self.tree.num_entries))[name]

    def flat(self, name: str) -> AnyArray:
        """Read a branch that has a list for each event, with the lists joined into one array."""
        return flattened(self.array(name))[1].to_backend_array()

    def particles(self, pdg: str, px: str, py: str, pz: str) -> ParticleList:
        offsets, codes = flattened(self.array(pdg))
        particles = ParticleList(np.diff(offsets), codes.to_backend_array(), *map(self.flat, (px, py, pz)))
        if len(sizes := {len(column) for column in particles.columns}) > 1:
            raise InputError(f"the branches {pdg}, {px}, {py} and {pz} differ in length: {sorted(sizes)} particles")
        return particles


class TreeReader(ABC):
    """Reads one format of ROOT tree. A tree is of that format if it has all the branches in ``signature``.

    A reader learns a file's conventions from its first events, and is then sent along with each part of the file.
    """

    format: str
    generator = ""  # its name, if the file shows which generator made it
    signature: ClassVar[tuple[str, ...]]
    particle_branches: ClassVar[tuple[str, ...]] = ()
    energy_branch: ClassVar[str] = ""
    weights_are_cross_sections = False
    unit = 1.0
    note = ""

    def __init__(self, head: Branches) -> None:
        self.has_particles = all(name in head for name in self.particle_branches)
        self._has_energies = self.has_particles and bool(self.energy_branch) and self.energy_branch in head
        # Most generators write free particles, and then their energies need not be read.
        energies = self.particle_energies(head)
        self.in_potential = energies is not None and is_in_potential(self.particles(head), energies(), self.unit)

    def particle_energies(self, branches: Branches) -> Callable[[], AnyArray] | None:
        return partial(self._energies, branches) if self._has_energies else None

    def energies_after_lepton(self, branches: Branches, particles: ParticleList) -> Callable[[], AnyArray] | None:
        """As ``particle_energies``, for a tree that stores the lepton apart from the hadrons.

        ``particles`` begin with that lepton in each event. Its energy is never used, and is given as NaN.
        """
        hadrons = particles.counts - 1
        energies = self.particle_energies(branches)
        return energies and (lambda: np.insert(energies(), np.cumsum(hadrons) - hadrons, np.nan))

    def _energies(self, branches: Branches) -> AnyArray:
        energies = branches.flat(self.energy_branch)
        if len(energies) != len(branches.flat(self.particle_branches[0])):
            raise InputError(f"the branches {self.particle_branches[0]} and {self.energy_branch} differ in length")
        return energies

    def particles(self, branches: Branches) -> ParticleList:
        if self.has_particles:
            return branches.particles(*self.particle_branches)
        return ParticleList(np.zeros(len(branches), int), *np.zeros((4, 0)))

    @abstractmethod
    def weights(self, branches: Branches) -> AnyArray: ...

    @abstractmethod
    def read(self, branches: Branches) -> RawEvents: ...


def varying_mean(factors: Iterator[AnyArray]) -> float | None:
    """The mean of a factor over a tree, or None if it is constant. It varies if several runs were merged."""
    parts = [(each.min(), each.max(), each.sum(dtype=float), len(each)) for each in factors]
    lowest, highest, sums, counts = np.array(parts).T
    return float(sums.sum() / counts.sum()) if lowest.min() < highest.max() else None


def generator_named(text: str) -> str:
    """The first known generator whose name is a word of the text, in any letter case. It is empty if there is none.

    >>> generator_named("genie_numu.root"), generator_named("nuwro2hepmc3"), generator_named("neutrinos.root")
    ('GENIE', 'NuWro', '')
    """
    return next((_GENERATORS[word] for word in re.findall("[a-z]+", text.lower()) if word in _GENERATORS), "")


class LineError(InputError):
    """An error in the line whose content is ``text``. The caller finds that line's number."""

    def __init__(self, text: bytes, cause: str) -> None:
        super().__init__(cause)
        self.text = text


class TextReader(ABC):
    """Reads one format of text file. A file is of that format if ``signature`` is found in its first lines.

    A reader learns a file's conventions from those lines, and is then sent along with each part of the file.
    """

    format: ClassVar[str]
    generator = ""  # its name, if the file shows which generator made it
    signature: ClassVar[re.Pattern[bytes]]
    footer: ClassVar[bytes] = b""

    def __init__(self, head: bytes) -> None:  # noqa: B027
        pass

    @abstractmethod
    def event_starts(self, text: bytes) -> list[int]:
        """Give the position at which each event begins, in a text that is made of whole lines."""

    @abstractmethod
    def read(self, text: bytes) -> RawEvents:
        """The events in a text that runs from one event's start to another's, or to the file's end."""


def numbers(lines: Sequence[bytes], columns: Sequence[int]) -> Array:
    """Parse some columns of lines of numbers. The result has one row for each of those columns."""
    try:
        return np.loadtxt(lines, usecols=columns, ndmin=2, unpack=True, encoding="latin-1")
    except ValueError:
        if len(lines) == 1:
            shown = " ".join(lines[0].decode(errors="replace").split())[:200]
            cause = f"expected numbers up to column {max(columns) + 1}, found {shown!r}"
            raise LineError(lines[0], f"{cause}. The file is truncated or damaged; copy or make it again") from None
    # Try each half by itself, until the faulty line is found.
    middle = len(lines) // 2
    return np.hstack([numbers(lines[:middle], columns), numbers(lines[middle:], columns)])
