"""The output folder. It keeps each finished stage of the work, so that an interrupted run can resume."""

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
    """A short hash of these inputs and of the installed code, under which a stage is kept."""
    return fingerprint(code_digest(), *inputs)[:20]


def _is_copy(file: Path, original: Path) -> bool:
    return file.is_file() and original.is_file() and filecmp.cmp(file, original, shallow=False)


@dataclass(frozen=True)
class StagedFolder:
    """An output folder whose files are copies of those of finished stages.

    Each stage is made once, and kept in a hidden folder under a hash of its inputs, settings and code. ``run`` is that
    hash for the whole run. A file that is not a copy of this run's belongs to the user or to another run, and is
    replaced only with ``overwrite``.
    """

    path: Path
    run: str
    overwrite: bool

    def _kept(self, stage_key: str | None = None) -> Path:
        return self.path / STAGES / (stage_key or self.run)

    def _in_the_way(self, names: Iterable[str]) -> list[Path]:
        return [self.path / name for name in names if not _is_copy(self.path / name, self._kept() / name)]

    def claim(self, names: Iterable[str]) -> None:
        """Before any work, raise an error if one of these file names is taken.

        With ``overwrite``, another run's copies are removed now, so that they cannot be mistaken for results of this
        one.
        """
        refuse_existing(files := self._in_the_way(names), self.overwrite)
        self._kept().mkdir(parents=True, exist_ok=True)
        for file in files:
            if any(_is_copy(file, kept) for kept in self._kept().parent.glob(f"*/{file.name}")):
                file.unlink()

    def stage(self, names: list[str], make: Callable[[Path], None], stage_key: str | None = None) -> Path:
        """Have ``make`` write these files, unless that was done before, and give the folder that holds them."""
        kept = self._kept(stage_key)
        if all((kept / name).is_file() for name in names):
            log.info("  done earlier")
        else:
            with staged_directory(kept, overwrite=True) as scratch:
                make(scratch)
        return kept

    def produce(self, title: str, names: list[str], make: Callable[[Path], None]) -> Path:
        """Do one stage of this run, and copy its files into the output folder."""
        log.info("%s", title)
        kept = self.stage(names, make)
        refuse_existing(targets := self._in_the_way(names), self.overwrite)
        with scratch_folder(kept.parent) as scratch:
            for target in targets:
                shutil.copyfile(kept / target.name, scratch / target.name).replace(target)
        return kept
