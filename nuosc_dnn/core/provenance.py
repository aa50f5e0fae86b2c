"""The record of what made an output."""

import hashlib
import platform
from collections.abc import Iterable
from functools import cache
from importlib.metadata import distributions
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

_PACKAGES = ("nuosc-dnn", "numpy", "scipy", "numba", "iminuit", "torch", "uproot")
_OWN_PACKAGES = ("nuosc_dnn", "nuosc_responses", "globes_bridge")


@cache
def _versions() -> dict[str, str]:
    installed = {name: package.version for name in _PACKAGES for package in islice(distributions(name=name), 1)}
    return {"python": platform.python_version()} | installed


def _sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@cache
def code_digest() -> str:
    """A hash of the installed code and data, and of the libraries' versions.

    Checkpoints are filed under it, so that work that other code has done is never taken up again.
    """
    digest = hashlib.sha256(repr(_versions()).encode())
    for package in filter(None, map(find_spec, _OWN_PACKAGES)):
        for folder in map(Path, package.submodule_search_locations or ()):
            for file in sorted(folder.rglob("[!.]*")):
                if file.is_file() and "__pycache__" not in file.parts:
                    digest.update(f"{file.relative_to(folder).as_posix()} {_sha256(file)}".encode())
    return digest.hexdigest()


class Provenance(BaseModel):
    """The record of how a result came about, with which it can be made again.

    Attributes:
        versions: The version of each package that was used.
        inputs: The SHA-256 of each input file, by its name.
        settings: The settings, including the seeds.

    >>> import nuosc_dnn as nd
    >>> nd.Provenance().including(seed=7).settings
    {'seed': 7}
    """

    model_config = ConfigDict(frozen=True)

    versions: dict[str, str] = Field(default_factory=_versions)
    inputs: dict[str, str] = {}
    settings: dict[str, Any] = {}

    @classmethod
    def of(cls, files: Iterable[Path] = (), **settings: Any) -> "Provenance":
        """Make the record of some input files and settings.

        The files are hashed now. Only their names are recorded, so that a shared result shows no private path.

        Args:
            files: The input files.
            settings: Any settings, by name.

        >>> file = getfixture("tmp_path") / "empty.txt"
        >>> file.touch()
        >>> Provenance.of([file], seed=1).inputs["empty.txt"][:8]
        'e3b0c442'
        """
        return cls(settings=settings)._with_inputs((path.name, _sha256(path)) for path in files)

    def including(self, *others: "Provenance", **settings: Any) -> "Provenance":
        """Give a copy that also has the input files of other records, and more settings.

        Args:
            others: The records whose input files are added. Their settings are not.
            settings: The settings to add, by name.

        >>> Provenance(inputs={"a.root": "1f"}).including(Provenance(inputs={"b.root": "2e"})).inputs
        {'a.root': '1f', 'b.root': '2e'}
        """
        merged = self._with_inputs(entry for other in others for entry in other.inputs.items())
        return merged.model_copy(update={"settings": self.settings | settings})

    def _with_inputs(self, entries: Iterable[tuple[str, str]]) -> "Provenance":
        inputs = dict(self.inputs)
        for name, digest in entries:
            is_name_taken = inputs.get(name, digest) != digest
            inputs[f"{name} ({digest[:8]})" if is_name_taken else name] = digest
        return self.model_copy(update={"inputs": inputs})
