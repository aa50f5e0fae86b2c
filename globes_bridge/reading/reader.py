"""Reading a whole definition, or a file of smearing matrices."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType

import numpy as np

from globes_bridge.errors import AedlError
from globes_bridge.model import Array, Definition
from globes_bridge.reading.assembler import Assembler
from globes_bridge.reading.blocks import Section
from globes_bridge.reading.checks import check_channels
from globes_bridge.reading.files import Files, Place
from globes_bridge.reading.interpreter import Interpreter
from globes_bridge.reading.syntax import parse

Variables = Mapping[str, float | Sequence[float]]
NO_VARIABLES: Variables = MappingProxyType({})


def _sections(files: Files, text: str, variables: Variables) -> list[Section]:
    values = {name: np.array(value, dtype=float)[()] for name, value in variables.items()}
    return Interpreter(values, Place(files.entry, 1)).run(parse(files, text))


def read(path: str | Path, variables: Variables = NO_VARIABLES, search_path: Sequence[str | Path] = ()) -> Definition:
    """An AEDL file, as GLoBES 3.2.18 understands it.

    ``variables`` are set before the first line, as by glbDefineAEDLVariable; a name with a % takes a list.
    Other files are looked for beside this one, in the working directory, in ``search_path`` and in GLB_PATH.
    """
    files = Files(Path(path), search_path)
    text = files.text(files.entry)
    if not text.lstrip().startswith("%!GLoBES"):
        raise Place(files.entry, 1).error("not an AEDL definition, whose first line is %!GLoBES")
    with np.errstate(all="ignore"):  # what is not finite is refused where it is used
        assembler = Assembler(files)
        detectors = tuple(assembler.detector(section) for section in _sections(files, text, variables))
        if not any(detector.rules for detector in detectors):
            raise AedlError(f"{path}: the definition has no rule()")
        check_channels(files.entry, detectors)
    return Definition(detectors, tuple(dict.fromkeys(files.opened)))


def read_smearing(
    path: str | Path,
    bin_edges: Array,
    sampling_edges: Array,
    variables: Variables = NO_VARIABLES,
    search_path: Sequence[str | Path] = (),
) -> dict[str, Array]:
    """Each ``energy()`` block of a file, by name, as a matrix [reconstructed bin, true bin] on the given grids.

    A smearing file does not state its grids, so that only the matrices' sizes can be checked against them.
    """
    files = Files(Path(path), search_path)
    with np.errstate(all="ignore"):
        section = _sections(files, files.text(files.entry), variables)[-1]
        smearings = Assembler(files).smearings(section, bin_edges, (sampling_edges[1:] + sampling_edges[:-1]) / 2)
    if not smearings:
        raise AedlError(f"{path}: holds no energy() block")
    return {smearing.name: smearing.matrix for smearing in smearings.values()}
