"""The settings of a detector and of its named blocks, as the file gives them."""

from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np

from globes_bridge.model import Array
from globes_bridge.reading.files import Place


class Grid(NamedTuple):
    """Bins of energy. The widths are added up in the same order as in GLoBES.

    So a centre that lies exactly on the edge of an energy window is rounded to the same side of it.
    """

    low: float
    widths: Array

    @property
    def edges(self) -> Array:
        return np.cumsum([self.low, *self.widths])

    @property
    def centers(self) -> Array:
        return self.edges[1:] - self.widths / 2


@dataclass(eq=False)
class Block:
    """The settings of one block, such as a ``rule()``, and the place where each was given."""

    kind: str  # empty for the settings outside all blocks
    name: str  # with the #
    place: Place
    values: dict[str, Any] = field(default_factory=dict)
    places: dict[str, Place] = field(default_factory=dict)
    inherited: frozenset[str] = frozenset()  # the keywords that a copy has not set itself

    def __str__(self) -> str:
        return f"{self.kind}({self.name})" if self.kind else "the detector that begins here"

    def __getitem__(self, keyword: str) -> Any:
        if keyword not in self.values:
            raise self.place.error(f"{self} needs {keyword}")
        return self.values[keyword]

    def __contains__(self, keyword: str) -> bool:
        return keyword in self.values

    def get(self, keyword: str, default: Any = None) -> Any:
        return self.values.get(keyword, default)

    def set(self, keyword: str, value: Any, place: Place) -> None:
        self.values[keyword], self.places[keyword] = value, place
        self.inherited -= {keyword}

    def copy(self, place: Place) -> "Block":
        return replace(
            self, place=place, values=dict(self.values), places=dict(self.places), inherited=frozenset(self.values)
        )

    def sized(self, keyword: str, count: int, each: str, surplus_allowed: bool = False) -> Array:
        """Give a list that must have ``count`` entries. In some lists, GLoBES ignores any extra ones."""
        values = self[keyword]
        if len(values) != count:
            cause = f"{keyword} has {len(values)} entries, and needs {count}, one for each {each}"
            if len(values) < count or not surplus_allowed:
                raise self.places[keyword].error(cause)
            self.places[keyword].warn(f"{cause}. As in GLoBES, the rest are not used")
        return values[:count]


@dataclass(eq=False)
class DetectorSection:
    """One detector. ``systematics`` is shared by all detectors up to a #NEXT#."""

    settings: Block
    blocks: dict[str, Block] = field(default_factory=dict)
    systematics: dict[str, Block] = field(default_factory=dict)

    def of_kind(self, kind: str) -> list[Block]:
        return [block for block in self.blocks.values() if block.kind == kind]

    def named(self, name: str, place: Place, *kinds: str) -> Block:
        block = self.blocks.get(name) or self.systematics.get(name)
        if block is None:
            known = [other.name for other in (self.blocks | self.systematics).values() if other.kind in kinds]
            hint = "".join(f". Did you mean {nearest}?" for nearest in get_close_matches(name, known, n=1))
            raise place.error(f"unknown name {name}: no {kinds[0]}({name}) is defined{hint}")
        if block.kind not in kinds:
            raise place.error(f"{name} is the {block.kind}() of {block.place}, and a {kinds[0]}() is needed here")
        return block

    def bins(self) -> Grid:
        return self._grid("$emin", "$emax", "$bins", "$binsize")

    def sampling(self) -> Grid:
        """The bins of true energy. Their range and number default to those of the reconstructed bins."""
        return self._grid("$sampling_min", "$sampling_max", "$sampling_points", "$sampling_stepsize")

    def _grid(self, *keywords: str) -> Grid:
        given = self.settings
        low, high, count = (
            own if own in given else other for own, other in zip(keywords, ("$emin", "$emax", "$bins"), strict=False)
        )
        if given[low] >= given[high]:
            raise given.places[high].error(f"{high} = {given[high]:g} must be above {low} = {given[low]:g}")
        if keywords[3] not in given:
            return Grid(given[low], np.full(given[count], (given[high] - given[low]) / given[count]))
        widths = given.sized(keywords[3], given[count], f"of {count}", surplus_allowed=True)
        if not (widths.size and widths.all()):
            raise given.places[keywords[3]].error(f"{keywords[3]} needs widths above zero")
        return Grid(given[low], widths)
