"""Deciding which event files train the networks, which test them, and which stand for another generator."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.progress import track
from nuosc_dnn.core.result import Record
from nuosc_dnn.events.file import EventFile
from nuosc_dnn.events.formats.reader import generator_named
from nuosc_dnn.events.model import CHUNK_SIZE
from nuosc_dnn.events.selection import Tally, count_codes, select

FileRole = Literal["training", "test", "split", "other generator", "unused"]

_ENERGY_EDGES = np.geomspace(0.01, 1000, 251)
_BEAM_SPREAD = 3.5  # in a beam, the upper quartile of the energies is less than this times the lower one


class InputFile(Record):
    """One event file and its role.

    ``neutrinos`` counts the usable events by PDG code. ``generator`` is empty if it is not known. ``first_key`` is the
    key of the first usable event, by which a copy of the file is recognised.
    """

    name: str
    sha256: str
    generator: str
    spectrum: Literal["beam", "broad"]
    neutrinos: dict[int, int]
    first_key: int | None
    role: FileRole | None = None
    reason: str = ""

    @property
    def events(self) -> int:
        return sum(self.neutrinos.values())

    @property
    def species(self) -> int:
        return max(self.neutrinos, key=self.neutrinos.__getitem__)

    def given(self, role: FileRole, reason: str) -> "InputFile":
        """Give a copy with this role, and the reason for it."""
        return self.model_copy(update={"role": role, "reason": reason})


def survey(file: EventFile) -> InputFile:
    """Find out what a file holds, in one pass through it.

    The file's name gives its generator only if its contents do not. A NUISANCE flat tree, for one, does not say.
    """
    neutrinos: Counter[int] = Counter()
    spectrum, total, first_key = np.zeros(len(_ENERGY_EDGES) - 1), Tally(), None
    for part in track(file.parts(CHUNK_SIZE), f"{file.path.name}, chunks read") if file.has_particles else ():
        events, tally = select(part.read())
        total += tally
        if len(events):
            first_key = int(events.key[0]) if first_key is None else first_key
            neutrinos += count_codes(events.neutrino)
            spectrum += np.histogram(events.energy, _ENERGY_EDGES, weights=np.abs(events.weight))[0]
    if total.too_high:
        total.report()
    low, high = _ENERGY_EDGES[np.searchsorted(spectrum.cumsum(), np.multiply([0.25, 0.75], spectrum.sum()))]
    found = InputFile(
        name=file.path.name,
        sha256=next(iter(file.provenance.inputs.values())),
        generator=file.generator or generator_named(file.path.name),
        spectrum="beam" if high < _BEAM_SPREAD * low else "broad",
        neutrinos=dict(neutrinos.most_common()),
        first_key=first_key,
    )
    return found if neutrinos else found.given("unused", "; ".join(total.notes()) or "it has no particles")


def _without_copies(files: list[InputFile]) -> list[InputFile]:
    """Leave out copies of a file, or of its first part, and keep the longest version.

    Otherwise events that a network was trained on could also test it.
    """
    fullest: dict[int | None, InputFile] = {}
    for file in sorted(files, key=lambda each: (each.role is None, -each.events)):
        fullest.setdefault(file.first_key, file)
    return [
        file
        if not file.events or (kept := fullest[file.first_key]) is file
        else file.given("unused", f"it starts with the same event as {kept.name}")
        for file in files
    ]


def _with_generators(files: list[InputFile]) -> list[InputFile]:
    """Set aside the files of a second generator for Fig. 7, and leave out those of any third one.

    The main generator is NuWro, as in the paper, or else the one with the most events.
    """
    sizes: Counter[str] = Counter()
    for file in files:
        sizes[file.generator] += file.events * (file.role in (None, "training", "test"))
    if "NuWro" in +sizes:
        sizes[""] = 0
    main, *others = sorted(+sizes, key=lambda name: (name != "NuWro", -sizes[name]))
    second = None if any(file.role == "other generator" for file in files) else next(filter(None, others), None)

    def placed(file: InputFile) -> InputFile:
        if file.role or file.generator in (main, ""):
            return file
        if file.generator == second:
            return file.given("other generator", f"its contents or its name say {second}")
        return file.given("unused", f"{file.generator} is a third generator; choose it with --other-generator")

    return list(map(placed, files))


def with_roles(files: Sequence[InputFile], trains: bool) -> list[InputFile]:
    """Give every file a role. One for which the user stated none is split into training and test events."""
    placed = _without_copies(list(files))
    if all(file.role in ("unused", "other generator") for file in placed):
        causes = "; ".join(f"{file.name}: {file.reason}" for file in placed[:3])
        raise InputError(f"no file of --events can be used ({causes}). Give charged-current νe or νμ events")
    placed = [file if file.role else file.given("split", "given as --events") for file in _with_generators(placed)]
    roles = {file.role for file in placed}
    unused = "".join(f" {file.name} is unused: {file.reason}." for file in placed if file.role == "unused")
    if not roles & {"test", "split"}:
        raise InputError(f"no events are left to test on. Give --test, or --events, whose files are split.{unused}")
    if trains and not roles & {"training", "split"}:
        raise InputError(f"no events are left to train on. Give --train, or --events, whose files are split.{unused}")
    if trains:
        return placed
    instead: dict[FileRole | None, FileRole] = {"training": "unused", "split": "test"}
    return [file.given(instead[file.role], "nothing is trained") if file.role in instead else file for file in placed]
