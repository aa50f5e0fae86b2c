"""The summary of a run, and the HTML page that shows it."""

from collections.abc import Mapping
from pathlib import Path

from nuosc_dnn.core.result import Record, Result, Table
from nuosc_dnn.workflows.html import Section, write_page
from nuosc_dnn.workflows.paper.roles import InputFile
from nuosc_dnn.workflows.paper.samples import SYMBOLS

PAGE, SUMMARY = "index.html", "summary.json"

_ROLES = {"split": "training (60%) and test (40%)", "other generator": "Fig. 7"}


class FigureSummary(Record):
    """What the paper says of one figure (``claim``), and what this run found (``finding``).

    A figure that was left out has no ``files``, and its ``caption`` says why.
    """

    title: str
    claim: str
    finding: str | None
    caption: str
    files: list[str]


def _events_table(files: list[InputFile]) -> Table:
    rows = [
        [
            file.name,
            ", ".join(f"{count:,} {SYMBOLS[code]}" for code, count in file.neutrinos.items()) or "none",
            file.spectrum if file.events else "–",
            _ROLES.get(str(file.role), str(file.role)),
            file.reason,
        ]
        for file in files
    ]
    return Table("Event files", ["file", "usable events", "spectrum", "serves for", "because"], rows)


class Paper(Result):
    """A summary of what ``paper`` made.

    Attributes:
        event_files: The event files that were used.
        figures: What each figure shows, by the stem of its file names.
        notes: What stood in for an input that was not given, and the notes of the figures.
    """

    event_files: list[InputFile]
    figures: dict[str, FigureSummary]
    notes: list[str]

    def tables(self) -> list[Table]:
        lines = [f"{each.title}\n  {each.finding or 'Left out. ' + each.caption}" for each in self.figures.values()]
        notes = [Table("Notes", (), (), self.notes)] if self.notes else []
        return [_events_table(self.event_files), Table("Figures", (), (), lines), *notes]


def write_paper_page(path: Path, paper: Paper, results: Mapping[str, Result], folder: Path) -> None:
    """Write the page. ``results`` are those of the figures that were made, whose files are in ``folder``."""
    opening = (
        "The figures of Kopp, Machado, MacMahon and Martinez-Soler, “Improving Neutrino Energy Reconstruction with "
        "Machine Learning”, made anew. No event that a network was fitted on serves to test it. Errors are statistical."
    )
    sections = [Section("", [opening, *paper.notes, _events_table(paper.event_files)])]
    for name, each in paper.figures.items():
        parts: list[str | Table | Path] = [f"The paper: {each.claim}"]
        if name in results:
            parts += [f"Here: {each.finding}", folder / f"{name}.png", each.caption, *results[name].tables()]
            parts.append(f"Files: {', '.join(each.files)}")
        else:
            parts.append(f"Left out. {each.caption}")
        sections.append(Section(each.title, parts))
    write_page(path, "arXiv:2405.15867, reproduced", sections, paper.provenance)
