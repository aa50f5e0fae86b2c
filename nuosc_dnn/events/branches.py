"""A range of entries of a ROOT tree, as flat arrays, and what a reader of trees must provide."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import awkward as ak
import numpy as np

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.events.record import Column, ParticleList, Record


@dataclass(frozen=True)
class Branches:
    tree: Any
    start: int
    stop: int

    def __len__(self) -> int:
        return self.stop - self.start

    def __contains__(self, name: str) -> bool:
        return name in self.tree

    def __getitem__(self, name: str) -> Column:
        """A branch with one number for each event."""
        return self.array(name).to_numpy()

    def get(self, name: str, default: float) -> Column:
        return self[name] if name in self else np.full(len(self), default)

    def array(self, name: str) -> ak.Array:
        if name not in self:
            raise InputError(f"the tree {self.tree.name} lacks the branch {name}. Make the file again with it")
        return self.tree[name].array(entry_start=self.start, entry_stop=self.stop)

    def flat(self, name: str) -> Column:
        """A branch with a list for each event, end to end."""
        return ak.flatten(self.array(name)).to_numpy()

    def particles(self, pdg: str, px: str, py: str, pz: str) -> ParticleList:
        codes = self.array(pdg)
        particles = ParticleList(ak.num(codes).to_numpy(), ak.flatten(codes).to_numpy(), *map(self.flat, (px, py, pz)))
        if len(sizes := {len(column) for column in particles.columns}) > 1:
            raise InputError(f"the branches {pdg}, {px}, {py} and {pz} differ in length: {sorted(sizes)} particles")
        return particles


class TreeReader(ABC):
    """Made once for a file from its first events, and then pickled with each part."""

    format: str
    signature: ClassVar[tuple[str, ...]]
    particle_branches: ClassVar[tuple[str, ...]] = ()
    weights_are_cross_sections = False
    note = ""

    def __init__(self, head: Branches) -> None:
        self.has_particles = all(name in head for name in self.particle_branches)

    def particles(self, branches: Branches) -> ParticleList:
        if self.has_particles:
            return branches.particles(*self.particle_branches)
        return ParticleList(np.zeros(len(branches), int), *np.zeros((4, 0)))

    @abstractmethod
    def weights(self, branches: Branches) -> Column: ...

    @abstractmethod
    def read(self, branches: Branches) -> Record: ...
