"""Migration matrices in users' files: ROOT histograms, NumPy arrays and AEDL smearings."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import globes_bridge
from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError, unknown_name
from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.events.file import naming
from nuosc_dnn.events.root_file import opened_root
from nuosc_dnn.response.matrix import ALL, MigrationMatrix, TrueBins, checked_edges, per_gev
from nuosc_dnn.response.matrix_layout import Contents, MatrixLayout, TrueAxis
from nuosc_dnn.response.model import SPECIES, Response
from nuosc_dnn.response.storage import HEADER, from_arrays, numpy_file

_COMMENT = re.compile(rb"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_ENERGY_BLOCK = re.compile(rb"\benergy\s*\(\s*(#\w+)")
_EDGE_NAMES = {"true_edges": re.compile("tru", re.IGNORECASE), "reco_edges": re.compile("rec", re.IGNORECASE)}


@dataclass(frozen=True, eq=False)
class AedlSmearing:
    """The matrix of an AEDL ``energy()`` block. It has no bin edges, and takes those of its experiment."""

    path: Path
    name: str

    @property
    def classes(self) -> tuple[str, ...]:
        return ALL

    @property
    def class_events(self) -> None:
        """The events behind a given matrix are not known."""

    @property
    def true_edges(self) -> None:
        """None, since the edges are those of the experiment."""

    def replica(self, group: int) -> "AedlSmearing":
        return self

    def medians(self, true_edges: Array) -> Array:
        """Give NaN for all bins. The matrix is on the experiment's energy scale, so it needs no calibration."""
        return np.full(len(true_edges) - 1, np.nan)

    def on_grid(self, true_edges: Array, reco_edges: Array, at_centers: bool = False) -> MigrationMatrix:
        try:
            values = globes_bridge.read_smearing(self.path, reco_edges, true_edges)[self.name[1:]]
        except globes_bridge.AedlError as error:
            raise InputError(f"{error}. If the matrix has bins of its own, give true_edges and reco_edges") from None
        totals = values.sum(axis=0)
        return MigrationMatrix.from_probabilities(
            values / np.where(totals > 0, totals, 1), true_edges, reco_edges, totals > 0
        )


def _chosen(kind: str, name: str | None, known: Iterable[str]) -> str:
    names = list(known)
    if name is None and len(names) != 1:
        raise InputError(f"say with `name` which {kind} is the matrix; the file has: {', '.join(names) or 'none'}")
    if name is not None and name not in names:
        raise unknown_name(kind, name, names)
    return name or names[0]


def _from_root(path: Path, name: str | None, layout: MatrixLayout) -> Response:
    if layout.true_edges is not None or layout.reco_edges is not None:
        raise InputError("a histogram has its own edges: leave out true_edges and reco_edges")
    with opened_root(path) as file:
        histogram = file[_chosen("TH2", name, file.keys(cycle=False, filter_classname="TH2[CSILFD]"))]
        with_flow, (x, y) = np.array(histogram.values(flow=True), float), histogram.axes
        edges, labels = (x.edges(), y.edges()), (str(x.member("fTitle")), str(y.member("fTitle")))
    matrix = layout.of_histogram(with_flow[1:-1, 1:-1], edges, labels)
    outside = 1 - with_flow[1:-1, 1:-1].sum() / with_flow.sum()
    note = f"{outside:.1%} of the histogram in {path.name} is underflow or overflow, and is not used."
    return replace(Response.for_all(matrix), notes=(note,) if outside > 1e-3 else ())


def _edges(option: str, arrays: dict[str, Any], layout: MatrixLayout) -> ArrayLike:
    if (given := getattr(layout, option)) is not None:
        return arrays[_chosen("array", given, arrays)] if isinstance(given, str) else given
    lists = [name for name, each in arrays.items() if each.ndim == 1]
    found = [name for name in lists if _EDGE_NAMES[option].search(name)] or (lists if len(lists) == 1 else [])
    if len(found) != 1:
        choice = f", or as the name of one of the file's arrays: {', '.join(lists)}" if lists else ""
        raise InputError(f"the bin edges are not known. Give true_edges and reco_edges as lists{choice}")
    return arrays[found[0]]


def _from_numpy(path: Path, name: str | None, layout: MatrixLayout) -> Response:
    with numpy_file(path) as arrays:
        if HEADER in arrays:
            if name is not None or any(each is not None for each in vars(replace(layout, true_bins=None)).values()):
                raise InputError("a saved response is complete: give the file alone")
            return from_arrays(arrays, layout.true_bins)
        values = arrays[_chosen("array", name, (key for key, each in arrays.items() if each.ndim == 2))].astype(float)
        return Response.for_all(layout.of_array(values, *(_edges(option, arrays, layout) for option in _EDGE_NAMES)))


def _from_aedl(path: Path, name: str | None, layout: MatrixLayout) -> Response:
    names = [found.decode() for found in _ENERGY_BLOCK.findall(_COMMENT.sub(b"", path.read_bytes()))]
    if not names:
        raise InputError("neither a ROOT file, a NumPy .npz or .npy, nor AEDL with an energy(#name)< … > block")
    if layout.true_axis not in (None, "columns") or layout.contents == "density":
        raise InputError("in AEDL, the columns are true energies and the entries are probabilities")
    if name is not None:
        names = [_chosen("energy() block", "#" + name.removeprefix("#"), names)]
    kernels: dict[str, Any] = {each: AedlSmearing(path.absolute(), each) for each in names}
    if (layout.true_edges is None) != (layout.reco_edges is None):
        raise InputError("give both true_edges and reco_edges, or neither for the experiment's own bins")
    if layout.true_edges is not None and layout.reco_edges is not None:
        scale = per_gev(layout.unit or "GeV")
        true, reco = checked_edges("true", layout.true_edges), checked_edges("reconstructed", layout.reco_edges)
        read = globes_bridge.read_smearing(path, reco / scale, true / scale)
        declared = replace(layout, true_axis="columns", contents="counts")
        kernels = {each: declared.of_array(read[each[1:]], true, reco) for each in names}
    if len(names) > 1:
        return Response(kernels)
    return Response(dict.fromkeys(SPECIES, kernels[names[0]]) | (kernels if name is None else {}))


def read_matrix(
    path: str | Path,
    name: str | None = None,
    *,
    true_axis: TrueAxis | None = None,
    unit: str | None = None,
    contents: Contents | None = None,
    true_edges: ArrayLike | None = None,
    reco_edges: ArrayLike | None = None,
    true_bins: TrueBins | None = None,
) -> Response:
    """Read a response for all species from a ROOT TH2, a NumPy array, an AEDL smearing or a saved response.

    Args:
        path: The file, whose content shows its format.
        name: The name of the matrix, if the file holds several. Without it, each block of an AEDL file replaces the
            experiment's smearing of the same name.
        true_axis: ``x`` or ``y`` of a histogram, or ``rows`` or ``columns`` of an array, if the file does not show it.
        unit: ``GeV`` or ``MeV``.
        contents: ``counts``, or ``density`` if the entries are divided by the width of the reconstructed bin.
        true_edges: The edges of the true bins, or the name of the array that holds them.
        reco_edges: The same for the reconstructed bins.
        true_bins: ``events`` for a histogram, or ``centres`` for a formula that was taken at each true bin's centre.

    >>> file = getfixture("tmp_path") / "matrix.npy"
    >>> np.save(file, [[9, 1], [1, 7], [0, 2]])
    >>> read_matrix(file, true_edges=[1, 2, 3], reco_edges=[1, 2, 3, 4])
    <Response for nue, nuebar, numu, numubar>
    """
    path, layout = Path(path), MatrixLayout(true_axis, unit, contents, true_edges, reco_edges, true_bins)
    with naming(path):
        with path.open("rb") as stream:
            start = stream.read(6)
        is_numpy = start.startswith((b"PK", b"\x93NUMPY"))
        reader = _from_root if start.startswith(b"root\0") else _from_numpy if is_numpy else _from_aedl
        read = reader(path, name, layout)
    return replace(read, provenance=read.provenance.including(Provenance.of([path])))
