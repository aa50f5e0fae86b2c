"""The events for each purpose, such as training or testing, taken from the files that have that role."""

import warnings
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from nuosc_dnn.core.errors import InputError, NuoscWarning
from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.events.flux import read_flux
from nuosc_dnn.events.model import CHUNK_SIZE, Events
from nuosc_dnn.events.reweighting import reweight
from nuosc_dnn.events.source import EventFiles, Part, Paths, Source, as_source, find_files
from nuosc_dnn.reco.card import VALIDATION_SHARE, uniform_hash
from nuosc_dnn.workflows.paper.roles import FileRole, InputFile, survey, with_roles

SYMBOLS = {14: "νμ", -14: "ν̄μ", 12: "νe", -12: "ν̄e"}
# In a file that is split, the events whose hash is below this are not trained on. Those below VALIDATION_SHARE validate
# the training, and the rest are the test events.
HELD_OUT = 0.5
FEWEST_EVENTS = 500

_DUNE_FLUX = Path(__file__).parents[2] / "data" / "dune" / "flux_fhc.dat"

SplitSide = Literal["training", "test"] | None


@dataclass(frozen=True)
class _EventFilter:
    """Keeps the events of one species, and of each split file either the training or the test events."""

    split: tuple[str, ...]  # the SHA-256 of each file of which only one side is taken
    side: SplitSide
    species: int | None

    def __call__(self, events: Events) -> Events:
        keep = np.full(len(events), True) if self.species is None else events.neutrino == self.species
        if set(self.split) & set(events.provenance.inputs.values()):
            hashes = uniform_hash(events.key)
            keep &= ((hashes >= VALIDATION_SHARE) & (hashes < HELD_OUT)) == (self.side == "test")
        return events if keep.all() else events[keep]


@dataclass(frozen=True)
class _FilteredPart:
    part: Part
    cut: _EventFilter

    def read(self) -> Events:
        return self.cut(self.part.read())


@dataclass(frozen=True)
class EventSample:
    """A ``Source`` of the events in some files that pass a filter. It is false if it has no files."""

    files: tuple[InputFile, ...]
    whole: EventFiles
    cut: _EventFilter

    def __bool__(self) -> bool:
        return bool(self.files)

    def __str__(self) -> str:
        names = ", ".join(file.name for file in self.files)
        return names if self.cut.species is None else f"{SYMBOLS[self.cut.species]} events of {names}"

    @property
    def generator(self) -> str:
        return " and ".join(dict.fromkeys(file.generator for file in self.files if file.generator))

    @property
    def provenance(self) -> Provenance:
        return self.whole.provenance.including(species=self.cut.species, split=self.cut.split, side=self.cut.side)

    def parts(self, size: int = CHUNK_SIZE) -> Iterator[Part]:
        return (_FilteredPart(part, self.cut) for part in self.whole.parts(size))

    def chunks(self, size: int = CHUNK_SIZE) -> Iterator[Events]:
        return map(self.cut, self.whole.chunks(size))


@dataclass(frozen=True)
class Samples:
    """All the event files of a run, each with its role."""

    files: tuple[InputFile, ...]
    paths: tuple[Path, ...]

    @classmethod
    def sorted(
        cls,
        events: Paths | None,
        other_generator: Paths | None,
        trains: bool,
        train: Paths | None = None,
        test: Paths | None = None,
    ) -> "Samples":
        """Read through the files and give each its role. Without any files, the shipped sample is used.

        A file that is among ``events`` and is also named in another argument gets that argument's role.
        """
        stated: dict[tuple[FileRole, str], Paths | None] = {
            ("training", "--train"): train,
            ("test", "--test"): test,
            ("other generator", "--other-generator"): other_generator,
        }
        roles: dict[Path, tuple[FileRole, str]] = {}
        named: list[Path] = []
        for (role, option), given in stated.items():
            for path in find_files(given) if given else ():
                if path.resolve() in roles:
                    raise InputError(f"{path.name} is {roles[path.resolve()][1]} and as {option}. Choose one")
                roles[path.resolve()] = role, f"given as {option}"
                named.append(path)
        main: EventFiles = as_source(events) if events or not (train or test) else EventFiles([])  # type: ignore[assignment]
        whole = EventFiles([*(path for path in main.paths if path.resolve() not in roles), *named])
        files = [
            file.given(*roles[path.resolve()]) if path.resolve() in roles and not file.role else file
            for file, path in zip(map(survey, whole.files), whole.paths, strict=True)
        ]
        samples = cls(tuple(with_roles(files, trains)), whole.paths)
        if not any(samples.test(species=code) for code in SYMBOLS):
            found = ", ".join(f"{file.name} has {file.events:,}" for file in samples.test().files[:3])
            raise InputError(f"the tests take at least {FEWEST_EVENTS} charged-current events of one species; {found}")
        shown = samples.species
        unused = f"Fig. 7 takes {SYMBOLS[shown]} events"
        placed = (
            file.given("unused", unused) if file.role == "other generator" and shown not in file.neutrinos else file
            for file in samples.files
        )
        return cls(tuple(placed), samples.paths)

    @property
    def provenance(self) -> Provenance:
        return Provenance().including(*(Provenance(inputs={file.name: file.sha256}) for file in self.files))

    def having(
        self,
        roles: Collection[FileRole],
        spectrum: str | None = None,
        species: int | None = None,
        side: SplitSide = "test",
    ) -> EventSample:
        """The events of the files with one of these roles and this spectrum, if enough are of this species."""
        chosen = [
            (file, path)
            for file, path in zip(self.files, self.paths, strict=True)
            if file.role in roles and spectrum in (None, file.spectrum) and species in (None, *file.neutrinos)
        ]
        if species and sum(file.neutrinos[species] for file, _ in chosen) < FEWEST_EVENTS:
            chosen = []
        split = tuple(file.sha256 for file, _ in chosen if side and file.role == "split")
        files, paths = tuple(file for file, _ in chosen), [path for _, path in chosen]
        return EventSample(files, EventFiles(paths), _EventFilter(split, side, species))

    def training(self, spectrum: str | None = None, species: int | None = None) -> EventSample:
        return self.having(("training", "split"), spectrum, species, "training")

    def test(self, spectrum: str | None = None, species: int | None = None) -> EventSample:
        return self.having(("test", "split"), spectrum, species)

    @property
    def species(self) -> int:
        """The species that the figures show. It is νμ, as in the paper, or else the most common test species."""
        counts = sum((Counter(file.neutrinos) for file in self.test().files), Counter[int]())
        return 14 if self.test(species=14) else counts.most_common(1)[0][0]


def as_dune_beam(events: Source) -> Source:
    """Events of a broad spectrum, reweighted to the νμ flux of the built-in DUNE-like experiment."""
    with warnings.catch_warnings():
        # The flux has a tail of 1% above 20 GeV, where no figure looks.
        warnings.filterwarnings("ignore", r"\d% of the flux lies beyond", NuoscWarning)
        return reweight(events, read_flux(_DUNE_FLUX)[14])  # type: ignore[index]
