"""The pieces of AEDL text.

Any text from a user goes through ``comment``, ``quoted`` or ``Names``, so that GLoBES can never read it as AEDL.
"""

import re
from collections.abc import Hashable, Iterable
from itertools import count

import numpy as np

from globes_bridge.errors import AedlError
from globes_bridge.model import Array, Table

_LONGEST_NAME = 100  # names are also parts of file names


def comment(text: str, mark: str = "//") -> str:
    lines = ("".join(letter if letter.isprintable() else "?" for letter in line) for line in text.splitlines())
    # GLoBES reads a table's lines into a buffer of 1024 bytes.
    return "".join(
        f"{mark} {line[start : start + 200]}".rstrip() + "\n"
        for line in lines
        for start in range(0, len(line) or 1, 200)
    )


def quoted(text: str) -> str:
    if '"' in text or not text.isprintable() or not text:
        raise AedlError(f"AEDL has no way to write the string {text!r}")
    return f'"{text}"'


def identifier(name: str) -> str:
    plain = re.sub(r"[^A-Za-z0-9_]", "_", name)[:_LONGEST_NAME]
    return plain if plain[:1].isalpha() else f"x{plain}"


class Names:
    """Gives each key a valid name that no other has, as close to the wanted one as possible.

    In AEDL, blocks of all kinds share one set of names.
    """

    def __init__(self) -> None:
        self._given: dict[Hashable, str] = {}
        self._taken = {"standard", "inverse_beta"}

    def __call__(self, key: Hashable, wanted: str) -> str:
        if key not in self._given:
            plain = identifier(wanted)
            candidates = (plain if number == 1 else f"{plain}_{number}" for number in count(1))
            self._given[key] = next(name for name in candidates if name not in self._taken)
            self._taken.add(self._given[key])
        return self._given[key]


def number(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def checked(values: Array | Iterable[float], what: str, least: float = 0) -> Array:
    """Refuse values that AEDL does not allow. GLoBES itself would drop such a setting and use its default."""
    array = np.array(values, dtype=float)
    if not (np.isfinite(array).all() and (array >= least).all()):
        raise AedlError(f"cannot write {what}: AEDL takes only finite values from {least:g} up")
    return array + 0.0  # this turns −0 into 0


def numbers(values: Array | Iterable[float], what: str) -> str:
    return "{" + ", ".join(map(number, checked(values, what))) + "}"


def block(kind: str, name: str, original: str, settings: Iterable[tuple[str, str]]) -> str:
    """The text of one block. If it could not keep its ``original`` name, a comment above it gives that."""
    body = "".join(f"    {keyword} = {value}\n" for keyword, value in settings)
    return f"{comment(original) if original != name else ''}{kind}(#{name})<\n{body}>\n"


def energy_block(name: str, original: str, matrix: Array, digits: int = 10) -> str:
    rows = []
    for row in checked(matrix, f"the matrix {original!r}", least=-1):
        filled = np.flatnonzero(row)
        first, last = (filled[0], filled[-1]) if filled.size else (0, 0)
        entries = ", ".join([f"{entry:.{digits}g}" for entry in row[first : last + 1].tolist()])
        rows.append(f"{{{first}, {last}, {entries}}}")
    return block("energy", name, original, [("@energy", " :\n        ".join(rows) + ";")])


def table_text(table: Table, header: str) -> str:
    rows = np.vstack([table.points, table.values.reshape(6, -1)]).T
    return comment(header, "#") + "".join(" ".join(map(number, row)) + "\n" for row in rows.tolist())
