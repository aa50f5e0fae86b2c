"""The page of results: how its sections are written as Markdown, and how one is replaced while the others stay."""

import os
import platform
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from nuosc_dnn.core.output import staged_file
from nuosc_dnn.core.result import Table
from nuosc_dnn.experiment.resolutions import number
from nuosc_dnn.plots.style import save
from validation.inputs import Inputs

PAGE, PICTURES = "results.md", "results"
_OPENING = """\
# Results

This page holds what we have measured, each figure with its method.
[One command](validation.md#making-the-page-of-results) writes all of it, so do not edit it by hand.
[Gains](gains.md) explains what a gain is. "The TDR" is DUNE's official definition (arXiv:2103.04797). Unless a section
says otherwise, the truth is [the default one](conventions.md#parameters), and the detector is
[the realistic one](detector.md).
"""
_MARK = re.compile(r"^<!-- section: (\S+) -->\n", re.MULTILINE)


@dataclass(frozen=True)
class Picture:
    """A plot. ``draw`` fills a figure of ``size`` inches, and ``description`` stands in where it cannot be shown."""

    name: str
    description: str
    draw: Callable[[Figure], object]
    size: tuple[float, float]


# What a section gives, in order: paragraphs of Markdown, tables and pictures.
Parts = Iterator[str | Table | Picture]


class Section(NamedTuple):
    """``name`` is what ``--only`` takes. The manual links to the ``title``."""

    name: str
    title: str
    measure: Callable[[Inputs], Parts]


def table(title: str, header: Sequence[str], rows: Mapping[str, Iterable[str]]) -> Table:
    """A table whose first column holds the keys of ``rows``."""
    return Table(title, header, [[name, *cells] for name, cells in rows.items()])


def percent(value: float | None, error: float | None = None) -> str:
    """A signed fraction in %, with its error if it has one."""
    return "–" if value is None else number(100 * value, error and 100 * error, "+")


def capitalised(words: str) -> str:
    """With a capital first letter, unless that is a Greek symbol."""
    return words[0].upper() + words[1:] if words[0].isascii() else words


def ranges(edges: Sequence[float]) -> list[str]:
    return [f"{low:g}–{high:g}" for low, high in pairwise(edges)]


def _cell(text: str) -> str:
    """No line is broken between a value and its error."""
    return text.replace("|", r"\|").replace(" ± ", "\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}")


def _markdown(part: str | Table | Picture, folder: Path) -> str:
    if isinstance(part, str):
        return part
    if isinstance(part, Picture):
        path = f"{PICTURES}/{part.name}.png"
        (folder / PICTURES).mkdir(exist_ok=True)
        save(part.draw, folder / path, size=part.size)
        return f"![{part.description}]({path})"
    lines = [part.header, ["---"] * len(part.header), *part.rows]
    grid = "\n".join("| " + " | ".join(map(_cell, line)) + " |" for line in lines)
    return "\n\n".join([f"**{part.title}**", grid, *part.notes])


def _machine() -> str:
    processors = Path("/proc/cpuinfo")
    model = processors.exists() and re.search(r"model name\s*: (.*)", processors.read_text())
    return f"a machine with {os.cpu_count()} cores ({model[1] if model else platform.machine()})"


def measured(section: Section, inputs: Inputs, folder: Path) -> str:
    """Run a section, and give its text. Its pictures go into the folder only once all of it has been measured."""
    start = sum(os.times()[:4])  # the CPU time of this process and of its children
    parts = list(section.measure(inputs))
    seconds = sum(os.times()[:4]) - start
    origin = f"<small>Section `{section.name}` took {seconds:.0f} s of CPU time on {_machine()}.</small>"
    return "\n\n".join([*(_markdown(part, folder) for part in parts), origin])


def standing(folder: Path) -> dict[str, str]:
    """The text below the title of each section that the page has now."""
    page = folder / PAGE
    _, *pieces = _MARK.split(page.read_text(encoding="utf-8") if page.exists() else "")
    return {name: text.partition("\n")[2].strip() for name, text in zip(pieces[::2], pieces[1::2], strict=True)}


def write(folder: Path, sections: Sequence[Section], texts: Mapping[str, str]) -> None:
    """Put these texts on the page. Every other section keeps the text that it has."""
    texts = standing(folder) | dict(texts)
    blocks = [
        f"<!-- section: {name} -->\n## {title}\n\n{texts.get(name, 'This has not been measured yet.')}\n"
        for name, title, _ in sections
    ]
    with staged_file(folder / PAGE, overwrite=True) as scratch:
        scratch.write_text("\n".join([_OPENING, *blocks]), encoding="utf-8")
