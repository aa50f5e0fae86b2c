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
    """Formatted cells. They are text, in a terminal and in HTML."""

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


class Record(BaseModel):
    """An immutable part of a result."""

    model_config = ConfigDict(frozen=True)


class Result(Record):
    format_version: int = FORMAT_VERSION
    provenance: Provenance = Field(default_factory=Provenance)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def kind(self) -> str:
        return type(self).__name__

    def tables(self) -> list[Table]:
        raise NotImplementedError

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.tables()))

    def _repr_html_(self) -> str:
        return "".join(table.html() for table in self.tables())

    def to_json(self) -> str:
        return self.model_dump_json(indent=1)

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        with staged_file(path, overwrite) as scratch:
            scratch.write_text(self.to_json() + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        try:
            stored: Any = json.loads(Path(path).read_bytes())
        except ValueError as error:
            raise InputError(f"{path}: not JSON: {error}") from None
        kind = stored.get("kind") if isinstance(stored, dict) else None
        if kind != cls.__name__:
            raise InputError(f"{path}: holds {kind or 'no result'}, not {cls.__name__}")
        if stored.get("format_version") != FORMAT_VERSION:
            raise InputError(f"{path}: format version {stored.get('format_version')} needs a newer nuosc-dnn")
        try:
            return cls.model_validate(stored)
        except ValidationError as error:
            raise invalid(str(path), error) from None
