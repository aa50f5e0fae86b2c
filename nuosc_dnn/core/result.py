"""The base of every result: plain data that prints as tables and saves as JSON."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from io import StringIO
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, computed_field

from nuosc_dnn.core.errors import InputError, invalid
from nuosc_dnn.core.output import staged_file
from nuosc_dnn.core.provenance import Provenance

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Table:
    """A table of text that can be shown in a terminal or as HTML. Its cells are never interpreted as markup."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()

    def __str__(self) -> str:
        if not self.rows:
            return "\n".join([self.title, *self.notes])
        from rich import box, console, table

        grid = table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for index, name in enumerate(self.header):
            grid.add_column(name, justify="right" if index else "left")
        for row in self.rows:
            grid.add_row(*row)
        text = StringIO()
        console.Console(file=text, width=400, markup=False, emoji=False, force_jupyter=False).print(grid)
        return "\n".join([self.title, *(line.rstrip() for line in text.getvalue().splitlines()), *self.notes])

    def html(self) -> str:
        def row(cells: Sequence[str], tag: str) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        body = "".join(row(cells, "td") for cells in self.rows)
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        return f"<table><caption>{escape(self.title)}</caption>{row(self.header, 'th')}{body}</table>{notes}"


def read_stored(path: str | Path) -> tuple[str | None, Any]:
    """Read a JSON file. Returns the kind of result that it says it holds, or None, and its contents."""
    try:
        stored = json.loads(Path(path).read_bytes())
    except ValueError as error:
        raise InputError(f"{path}: not JSON: {error}") from None
    return stored.get("kind") if isinstance(stored, dict) else None, stored


class Record(BaseModel):
    """An immutable part of a result."""

    model_config = ConfigDict(frozen=True)


class Result(Record):
    """What every calculation returns: plain data that prints as tables and can be saved as JSON.

    ``load_result`` opens a saved result of any kind.

    Attributes:
        format_version: The version of the file format.
        provenance: The package versions, settings and input files from which the result was computed.

    >>> import nuosc_dnn as nd
    >>> nd.rates(nd.load_experiment("dune")).kind
    'Rates'
    """

    format_version: int = FORMAT_VERSION
    provenance: Provenance = Field(default_factory=Provenance)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def kind(self) -> str:
        """The name of the result's class, by which ``load_result`` recognises a saved one."""
        return type(self).__name__

    def tables(self) -> list[Table]:
        """Give the tables that printing the result shows.

        >>> import nuosc_dnn as nd
        >>> nd.plugins().tables()[0].title
        'Response plugins'
        """
        raise NotImplementedError

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.tables()))

    def _repr_html_(self) -> str:
        return "".join(table.html() for table in self.tables())

    def to_json(self) -> str:
        """Give the result as JSON text, as ``save`` writes it.

        >>> import json
        >>> import nuosc_dnn as nd
        >>> json.loads(nd.plugins().to_json())["kind"]
        'Plugins'
        """
        return self.model_dump_json(indent=1)

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write the result to a JSON file, which ``load_result`` opens again.

        Args:
            path: The file to write.
            overwrite: Whether a file that exists already may be replaced.

        >>> import nuosc_dnn as nd
        >>> nd.plugins().save(getfixture("tmp_path") / "plugins.json")
        """
        with staged_file(path, overwrite) as scratch:
            scratch.write_text(self.to_json() + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Open a saved result, and refuse one of any other type than this.

        Args:
            path: The file that ``save`` wrote.

        >>> import nuosc_dnn as nd
        >>> file = getfixture("tmp_path") / "plugins.json"
        >>> nd.plugins().save(file)
        >>> nd.Plugins.load(file) == nd.plugins()
        True
        """
        kind, stored = read_stored(path)
        if kind != cls.__name__:
            raise InputError(f"{path}: holds {kind or 'no result'}, not {cls.__name__}")
        return cls.from_stored(stored, path)

    @classmethod
    def from_stored(cls, stored: dict[str, Any], path: str | Path) -> Self:
        """Make a result from the contents of its JSON file, after checking them.

        Args:
            stored: What ``json.loads`` gives for the file.
            path: The name of the file, for error messages.

        >>> import json
        >>> import nuosc_dnn as nd
        >>> nd.Plugins.from_stored(json.loads(nd.plugins().to_json()), "plugins.json").kind
        'Plugins'
        """
        if stored.get("format_version") != FORMAT_VERSION:
            raise InputError(f"{path}: format version {stored.get('format_version')} needs a newer nuosc-dnn")
        try:
            return cls.model_validate(stored)
        except ValidationError as error:
            raise invalid(str(path), error) from None
