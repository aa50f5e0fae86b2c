"""What event files hold."""

from collections import Counter

import numpy as np

from nuosc_dnn.core.progress import track
from nuosc_dnn.core.result import Record, Result, Table
from nuosc_dnn.events.file import EventFile
from nuosc_dnn.events.model import CHUNK_SIZE
from nuosc_dnn.events.selection import Tally, count_codes, select, target_name
from nuosc_dnn.events.source import Paths, open_events

_PROBES = {12: "νe", -12: "ν̄e", 14: "νμ", -14: "ν̄μ", 16: "ντ", -16: "ν̄τ", 11: "e⁻", -11: "e⁺", 0: "unknown"}


class FileSummary(Record):
    """What one file holds. ``weight_sum`` is in its own unit, and ``usable`` counts the events that are kept."""

    name: str
    format: str
    events: int
    charged_current: int
    mean_energy: float
    weighted_mean_energy: float | None
    weight_sum: float
    negative_weights: int
    neutrinos: dict[int, int]
    targets: dict[int, int]
    usable: int
    left_out: dict[str, int]
    notes: list[str]


class EventSummary(Result):
    """What some event files hold, as ``summarise_events`` gives it.

    Attributes:
        format: The formats of the files.
        events: The number of events in all files.
        charged_current: How many of them are charged-current events.
        mean_energy: The unweighted mean of the true energy over all events, in GeV.
        usable: How many events a response can be built from.
        files: The summary of each file.
    """

    format: str
    events: int
    charged_current: int
    mean_energy: float
    usable: int
    files: list[FileSummary]

    def tables(self) -> list[Table]:
        def totals(part: FileSummary | EventSummary) -> list[str]:
            return [f"{part.events:,}", f"{part.charged_current:,}", f"{part.usable:,}", f"{part.mean_energy:.4f}"]

        rows = [
            [
                file.name,
                file.format,
                *totals(file),
                "–" if file.weighted_mean_energy is None else f"{file.weighted_mean_energy:.4f}",
                ", ".join(_PROBES.get(code, str(code)) for code in file.neutrinos),
                ", ".join(map(target_name, file.targets)),
            ]
            for file in self.files
        ]
        if len(rows) > 1:
            rows.append(["all", "", *totals(self), "", "", ""])
        header = ["file", "format", "events", "CC", "usable", "mean E (GeV)", "weighted", "beam", "target"]
        return [Table("Events", header, rows, [f"{file.name}: {note}" for file in self.files for note in file.notes])]


def _summarise_file(file: EventFile) -> FileSummary:
    sums = np.zeros(6)
    tally = Tally()
    neutrinos: Counter[int] = Counter()
    targets: Counter[int] = Counter()
    for part in track(file.parts(CHUNK_SIZE), f"{file.path.name}, chunks read"):
        chunk = part.read()
        columns = (chunk.charged_current, chunk.energy, chunk.weight, chunk.weight * chunk.energy, chunk.weight < 0)
        sums += [len(chunk), *(column.sum() for column in columns)]
        tally += select(chunk)[1]
        neutrinos += count_codes(chunk.neutrino)
        targets += count_codes(chunk.target)
    events, charged_current, energy, weight, weighted_energy, negative = sums
    if not file.has_particles:
        tally = Tally(left_out=Counter({"in a tree with no particles": int(events)}))
    return FileSummary(
        name=file.path.name,
        format=file.format,
        events=int(events),
        charged_current=int(charged_current),
        mean_energy=energy / events,
        weighted_mean_energy=weighted_energy / weight if weight else None,
        weight_sum=weight * file.weight_unit,
        negative_weights=int(negative),
        neutrinos=dict(neutrinos.most_common()),
        targets=dict(targets.most_common()),
        usable=tally.kept,
        left_out=dict(tally.left_out),
        notes=tally.notes(),
    )


def summarise_events(paths: Paths) -> EventSummary:
    """Count the events in each file, and say how many of them a response can be built from.

    Args:
        paths: A path, a pattern such as ``events/*.root``, or a list of those.

    >>> import nuosc_dnn as nd
    >>> from importlib.resources import files
    >>> nd.summarise_events(files("nuosc_dnn") / "data/events/nuwro_numu_sample.root").events
    25000
    """
    source = open_events(paths)
    files = [_summarise_file(file) for file in source.files]
    events = sum(file.events for file in files)
    return EventSummary(
        format=", ".join(dict.fromkeys(file.format for file in files)),
        events=events,
        charged_current=sum(file.charged_current for file in files),
        mean_energy=sum(file.mean_energy * file.events for file in files) / events,
        usable=sum(file.usable for file in files),
        files=files,
        provenance=source.provenance,
    )
