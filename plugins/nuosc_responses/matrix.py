"""Responses from migration matrices in files."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

import nuosc_dnn as nd
from nuosc_responses.species import SPECIES, by_species


def _joined(kernels: Mapping[str, nd.Kernel], read: Sequence[nd.Response]) -> nd.Response:
    if any(each.has_classes for each in read):
        raise nd.InputError("a saved response with event classes cannot be joined with others: give it alone")
    notes = tuple(dict.fromkeys(note for each in read for note in each.notes))
    return nd.Response(kernels, notes=notes, provenance=nd.Provenance().including(*(each.provenance for each in read)))


def _by_name(read: Sequence[nd.Response]) -> nd.Response:
    """Join several AEDL files. Each of their blocks replaces the experiment's smearing of the same name."""
    named = [[(name, kernel) for name, kernel in each.kernels.items() if name not in SPECIES] for each in read]
    if not all(named):
        raise nd.InputError("say which file is for which species, as in file: {nue: a.root, numu: b.root}")
    kernels = dict(pair for pairs in named for pair in pairs)
    if len(kernels) < sum(map(len, named)):
        raise nd.InputError("two of the files have an energy() block of the same name")
    return _joined(kernels, read)


def matrix(
    file: str | Path | Sequence[str | Path] | Mapping[str, str | Path],
    *,
    name: str | Mapping[str, str] | None = None,
    true_axis: Literal["x", "y", "rows", "columns"] | None = None,
    unit: str | None = None,
    contents: Literal["counts", "density"] | None = None,
    true_edges: str | Sequence[float] | None = None,
    reco_edges: str | Sequence[float] | None = None,
    true_bins: Literal["events", "centres"] | None = None,
) -> nd.Response:
    """A migration matrix from a ROOT TH2, a NumPy file or an AEDL smearing file; or a saved response.

    ``file`` and ``name`` (of the histogram, array or block) are for all species, or given by species.
    """
    declared: dict[str, Any] = {"true_edges": true_edges, "reco_edges": reco_edges, "true_bins": true_bins}
    read = cache(partial(nd.read_matrix, true_axis=true_axis, unit=unit, contents=contents, **declared))
    if not isinstance(file, Mapping) and not isinstance(name, Mapping):
        responses = [read(path, name) for path in nd.find_files(file)]
        return responses[0] if len(responses) == 1 else _by_name(responses)
    files, names = by_species("file", file), by_species("name", name)
    chosen = {}
    for species in files.keys() & (files if isinstance(file, Mapping) else names):
        path, *others = nd.find_files(files[species])
        chosen[species] = read(path, names.get(species))
        if others or species not in chosen[species].kernels:
            raise nd.InputError(f"{files[species]} has no single matrix for {species}. Give one file, and its `name`")
    ordered = [species for species in SPECIES if species in chosen]
    return _joined({each: chosen[each].kernels[each] for each in ordered}, [chosen[each] for each in ordered])
