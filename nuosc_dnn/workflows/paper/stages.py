"""The output folder, and the finished stages in it from which a run resumes."""

import filecmp
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nuosc_dnn.core.output import refuse_existing, scratch_folder, staged_directory
from nuosc_dnn.core.parallel import fingerprint
from nuosc_dnn.core.progress import log
from nuosc_dnn.core.provenance import code_digest

STAGES = ".stages"


def key(*inputs: Any) -> str:
    return fingerprint(code_digest(), *inputs)[:20]


def _is_copy(file: Path, original: Path) -> bool:
    return file.is_file() and original.is_file() and filecmp.cmp(file, original, shallow=False)


@dataclass(frozen=True)
class StagedFolder:
    """A stage is made once, under a hash of its inputs, settings and code. The folder shows copies of its files.

    A file in the folder that is no copy of this ``run``'s is the user's, or another run's, and takes ``overwrite``.
    """

    path: Path
    run: str
    overwrite: bool

    def _kept(self, stage_key: str | None = None) -> Path:
        return self.path / STAGES / (stage_key or self.run)

    def _in_the_way(self, names: Iterable[str]) -> list[Path]:
        return [self.path / name for name in names if not _is_copy(self.path / name, self._kept() / name)]

    def claim(self, names: Iterable[str]) -> None:
        """Refuse, before any work, if one of these names is taken. Another run's copies go, lest they pass for ours."""
        refuse_existing(files := self._in_the_way(names), self.overwrite)
        self._kept().mkdir(parents=True, exist_ok=True)
        for file in files:
            if any(_is_copy(file, kept) for kept in self._kept().parent.glob(f"*/{file.name}")):
                file.unlink()

    def stage(self, names: list[str], make: Callable[[Path], None], stage_key: str | None = None) -> Path:
        """Unless it was done before, have ``make`` write these files into a scratch folder. Gives where they are."""
        kept = self._kept(stage_key)
        if all((kept / name).is_file() for name in names):
            log.info("  done earlier")
        else:
            with staged_directory(kept, overwrite=True) as scratch:
                make(scratch)
        return kept

    def produce(self, title: str, names: list[str], make: Callable[[Path], None]) -> Path:
        """A stage of this run, whose files then appear in the folder."""
        log.info("%s", title)
        kept = self.stage(names, make)
        refuse_existing(targets := self._in_the_way(names), self.overwrite)
        with scratch_folder(kept.parent) as scratch:
            for target in targets:
                shutil.copyfile(kept / target.name, scratch / target.name).replace(target)
        return kept
