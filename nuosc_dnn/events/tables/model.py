"""What a reader of tables must provide, and how a user's name finds its column."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from nuosc_dnn.core.errors import InputError

_LISTED = 12


@dataclass(frozen=True)
class Rows:
    """Consecutive rows. ``place`` says where in the file one of them is, and ``decimal`` is the mark in their text."""

    columns: dict[str, pa.Array]
    place: Callable[[int], str]
    decimal: str = "."


class TableFile(Protocol):
    path: Path
    names: list[str]

    def parts(self, names: Sequence[str], size: int) -> Iterator[Callable[[], Rows]]:
        """Picklable functions that each read about ``size`` rows of these columns."""


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def _without_unit(name: str) -> str:
    return re.sub(r"_?[(\[]\w*[)\]]$", "", _plain(name))


def matching(name: str, names: Sequence[str]) -> list[str]:
    """The columns of just that name; or else those that differ in case, in spaces, or by a unit in brackets."""
    for wanted, spelling in ((name, str), (_plain(name), _plain), (_plain(name), _without_unit)):
        if found := [each for each in names if spelling(each) == wanted]:
            return found
    return []


def column_named(name: str, names: Sequence[str]) -> str:
    found = matching(name, names)
    if len(found) > 1:
        raise InputError(f"{len(found)} columns go by the name {name!r}: {', '.join(found)}. Rename all but one")
    if not found:
        nearest = get_close_matches(name, names, n=1)
        hint = f"Did you mean {nearest[0]!r}? " if nearest else ""
        more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
        raise InputError(f"no column {name!r}. {hint}There are: {', '.join(names[:_LISTED])}{more}")
    return found[0]
