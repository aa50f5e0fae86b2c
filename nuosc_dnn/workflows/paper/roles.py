"""Which event file trains the networks, which tests them, and which stands for another generator."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.progress import track
from nuosc_dnn.core.result import Record
from nuosc_dnn.events.file import EventFile
from nuosc_dnn.events.model import CHUNK_SIZE
from nuosc_dnn.events.selection import Tally, count_codes, select

Role = Literal["training", "test", "split", "other generator", "unused"]

_GENERATORS = ("NuWro", "GENIE", "GiBUU", "NEUT", "Achilles")
_ENERGY_EDGES = np.geomspace(0.01, 1000, 251)
_BEAM_SPREAD = 3.5  # the upper quartile of a beam's energies is less than this times the lower one
_TRAINING_WORDS, _TEST_WORDS = {"train", "training"}, {"wide", "test"}


class InputFile(Record):
    """``neutrinos`` counts the usable events by PDG code. ``generator`` is empty if nothing names it."""

    name: str
    sha256: str
    generator: str
    spectrum: Literal["beam", "broad"]
    neutrinos: dict[int, int]
    first_key: int | None
    role: Role | None = None
    reason: str = ""

    @property
    def events(self) -> int:
        return sum(self.neutrinos.values())

    @property
    def species(self) -> int:
        return max(self.neutrinos, key=self.neutrinos.__getitem__)

    def given(self, role: Role, reason: str) -> "InputFile":
        return self.model_copy(update={"role": role, "reason": reason})


def _words(text: str) -> set[str]:
    return set(re.findall("[a-z]+", text.lower()))


def survey(file: EventFile) -> InputFile:
    """What a file holds, from one pass through it. Its format's name tells the generator, or else its own does."""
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
    named = (name for text in (file.format, file.path.name) for name in _GENERATORS if name.lower() in _words(text))
    found = InputFile(
        name=file.path.name,
        sha256=next(iter(file.provenance.inputs.values())),
        generator=next(named, ""),
        spectrum="beam" if high < _BEAM_SPREAD * low else "broad",
        neutrinos=dict(neutrinos.most_common()),
        first_key=first_key,
    )
    return found if neutrinos else found.given("unused", "; ".join(total.notes()) or "it has no particles")


def _without_copies(files: list[InputFile]) -> list[InputFile]:
    """A copy of a file, or its first part, would carry training events into the tests. The fullest one is kept."""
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
    """The main generator is NuWro, as in the paper, or else the one with most events. Fig. 7 takes one more."""
    sizes: Counter[str] = Counter()
    for file in files:
        sizes[file.generator] += file.events * (file.role is None)
    if "NuWro" in +sizes:
        sizes[""] = 0
    main, *others = sorted(+sizes, key=lambda name: (name != "NuWro", -sizes[name]))
    rival = None if any(file.role == "other generator" for file in files) else next(filter(None, others), None)

    def placed(file: InputFile) -> InputFile:
        if file.role or file.generator in (main, ""):
            return file
        if file.generator == rival:
            return file.given("other generator", f"its name or format says {rival}")
        return file.given("unused", f"{file.generator} is a third generator; choose it with --other-generator")

    return list(map(placed, files))


def _by_name(file: InputFile) -> InputFile:
    for role, words in (("training", _TRAINING_WORDS), ("test", _TEST_WORDS)):
        if file.role is None and (found := words & _words(file.name)):
            return file.given(role, f"its name says {min(found)}")  # type: ignore[arg-type]
    return file


def _among_its_kind(file: InputFile, files: list[InputFile]) -> InputFile:
    if file.role:
        return file
    same_species = [each for each in files if each.events and each.species == file.species]
    peers = [each.sha256 for each in same_species if each.role is None and each.spectrum == file.spectrum]
    if len(peers) > 1:
        is_early = peers.index(file.sha256) < len(peers) / 2
        half = f"in the {'first' if is_early else 'second'} half of {len(peers)} files of its kind"
        return file.given("training" if is_early else "test", half)
    roles = {each.role for each in same_species}
    if ("training" in roles) != ("test" in roles):
        return file.given(*(("test", "another file trains") if "training" in roles else ("training", "another tests")))
    return file.given("split", "it is the only file of its kind")


def with_roles(files: Sequence[InputFile], trains: bool) -> list[InputFile]:
    """Give each file that has no role yet its own. No event serves both for training and for tests."""
    placed = _without_copies(list(files))
    if all(file.role for file in placed):
        causes = "; ".join(f"{file.name}: {file.reason}" for file in placed[:3])
        raise InputError(f"no file of --events can be used ({causes}). Give charged-current νe or νμ events")
    placed = list(map(_by_name, _with_generators(placed)))
    placed = [_among_its_kind(file, placed) for file in placed]
    roles = {file.role for file in placed}
    if "split" not in roles and not {"training", "test"} <= roles:
        alone = "no separate sample was given"
        placed = [file.given("split", alone) if file.role in ("training", "test") else file for file in placed]
    if trains:
        return placed
    instead: dict[Role | None, Role] = {"training": "unused", "split": "test"}
    return [file.given(instead[file.role], "nothing is trained") if file.role in instead else file for file in placed]
