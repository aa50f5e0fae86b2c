"""A response in one NumPy archive: its arrays, and JSON that says how they fit together."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, fields
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter
from scipy.sparse import coo_array

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.output import staged_file
from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.events.file import naming
from nuosc_dnn.response.calibration import Calibration
from nuosc_dnn.response.counted import Counted
from nuosc_dnn.response.counts import effective_count
from nuosc_dnn.response.directions import Directions
from nuosc_dnn.response.gaussian import Gaussian
from nuosc_dnn.response.generators import Difference, GeneratorUncertainty
from nuosc_dnn.response.matrix import MOST_CELLS, MigrationMatrix, TrueBins
from nuosc_dnn.response.model import GROUPS, ClassMigration, Kernel, Response, Variation
from nuosc_dnn.response.sampled import Sampled

FORMAT_VERSION = 2
HEADER = "nuosc_response"

_COUNTED_FIELDS = ("labels", "log_true", "log_reco", "groups", "weights", "generated")
_SAMPLED_FIELDS = {each.name for each in fields(Sampled)} - {"classes", "scale"}
# A function is stored as its values at these energies, in GeV. Interpolating between them gives √E to within 1e-6.
_ENERGIES = np.geomspace(1e-4, 1e4, 4001)


@contextmanager
def numpy_file(path: Path) -> Iterator[dict[str, Any]]:
    """Open an .npz or .npy file as a dictionary of arrays. Any error in the block is reported as damage to it."""
    with path.open("rb") as stream:
        try:
            stored = np.load(stream, allow_pickle=False)
            if isinstance(stored, np.ndarray):
                stored = {path.stem: stored}
            elif (size := sum(member.file_size for member in stored.zip.infolist())) > 16 * MOST_CELLS:
                raise InputError(f"it unpacks to {size:,} bytes, past the limit of {16 * MOST_CELLS:,}")
            yield dict(stored)
        except InputError:
            raise
        except Exception as error:  # zipfile, zlib and numpy report damage in their own ways.
            cause = f"{type(error).__name__}: {error}"
            raise InputError(f"truncated, damaged or not arrays of numbers ({cause}). Copy or make it again") from None


def _taken_apart(kernel: Kernel) -> tuple[str, dict[str, Any]]:
    """The name of a kernel's kind, and the arrays from which ``_put_together`` makes it again."""
    match kernel:
        case Sampled():
            own = {name: value for name, value in vars(kernel).items() if name in _SAMPLED_FIELDS}
            by_group = kernel.weights_by_group.toarray().reshape(GROUPS, *kernel.weights.shape)
            return "sampled", own | {"scale": [kernel.scale.before, kernel.scale.after], "weights_by_group": by_group}
        case Counted():
            counts = {f"counted_{name}": getattr(kernel, name) for name in _COUNTED_FIELDS}
            return "counted", _taken_apart(kernel.smooth)[1] | counts
        case MigrationMatrix():
            names = "probabilities", "true_edges", "reco_edges", "covered"
            return "matrix", {name: getattr(kernel, name) for name in names} | {"true_bins": kernel.true_bins or ""}
        case Gaussian():
            with np.errstate(all="ignore"):
                curves = {name: getattr(kernel, name)(_ENERGIES) + 0 * _ENERGIES for name in ("sigma", "bias")}
            return "gaussian", {"energies": _ENERGIES, **curves}
    raise InputError(
        "only responses from events, from matrices with their own edges and from Gaussians can be saved. "
        "Export this one with its experiment, or save `response.matrix(species, edges)`"
    )


def _sampled_from_version_1(arrays: dict[str, Any], seed: int) -> dict[str, Any]:
    """Convert a kernel from the file format of version 1.

    That format kept the variance of each cell, and no groups of events. Groups with random signs are made up that have
    the same variance.
    """
    weights, squares = arrays["weights"], arrays.pop("squares")
    signs = np.random.default_rng(seed).choice(np.array([-1, 1], np.float32), (GROUPS, *weights.shape))
    unit = np.sqrt(squares.max())
    by_group = signs * np.sqrt(squares / GROUPS) / unit
    return arrays | {
        "weights": weights / unit,
        "generated": weights.sum(axis=(0, 2)) / unit,
        "events": effective_count(weights.sum(axis=(0, 2)), squares.sum(axis=(0, 2))),
        "weights_by_group": by_group.astype(np.float32),
        "generated_by_group": by_group.sum(axis=(1, 3)),
        "class_events": effective_count(weights.sum(axis=(1, 2)), squares.sum(axis=(1, 2))),
        "scale": np.zeros((2, 1)),
    }


def _put_together(kind: str, arrays: dict[str, Any], classes: tuple[str, ...], true_bins: TrueBins | None) -> Kernel:
    if kind == "counted":
        counts = {name: arrays.pop(f"counted_{name}") for name in _COUNTED_FIELDS}
        smooth: Any = _put_together("sampled", arrays, classes, true_bins)
        return Counted(smooth, **counts)
    if kind == "sampled":
        plain: dict[str, Any] = {"extent": tuple(arrays["extent"]), "is_gaussian": bool(arrays["is_gaussian"])}
        plain |= {"classes": classes, "scale": Calibration(*arrays["scale"])}
        plain["weights_by_group"] = coo_array(arrays["weights_by_group"].reshape(GROUPS, -1))
        return Sampled(**arrays | plain)
    if kind == "gaussian":
        return Gaussian(*(partial(np.interp, xp=arrays["energies"], fp=arrays[name]) for name in ("sigma", "bias")))
    stored: Any = str(arrays.pop("true_bins", "")) or true_bins
    return MigrationMatrix.from_probabilities(arrays.pop("probabilities"), **arrays, classes=classes, true_bins=stored)


def save_response(response: Response | MigrationMatrix, path: str | Path, overwrite: bool = False) -> None:
    """Save a response to a file, from which it can be used in any experiment.

    The file keeps its event classes, its uncertainties, and all that its Monte Carlo errors need. ``load_response`` and
    the ``matrix`` plugin open it again.

    Args:
        response: A response, or a bare matrix, which is saved as one for all species.
        path: The .npz file to write.
        overwrite: Whether a file that is there may be replaced.

    >>> import nuosc_dnn as nd
    >>> file = getfixture("tmp_path") / "mine.npz"
    >>> nd.save_response(nd.response("gaussian", resolution=0.1), file)
    """
    response = response if isinstance(response, Response) else Response.for_all(response)
    if response.atmospheric:
        raise InputError("this holds two responses, for a beam and for atmospheric events. Save each by itself")
    every = [response.kernels, *(kernels for variation in response.variations for kernels in variation.kernels)]
    numbers = {
        kernel: number for number, kernel in enumerate(dict.fromkeys(k for each in every for k in each.values()))
    }
    pieces = [_taken_apart(kernel) for kernel in numbers]

    def numbered(kernels: Mapping[str, Kernel]) -> dict[str, int]:
        return {name: numbers[kernel] for name, kernel in kernels.items()}

    header = {
        "format_version": FORMAT_VERSION,
        "kinds": [kind for kind, _ in pieces],
        "classes": [kernel.classes for kernel in numbers],
        "kernels": numbered(response.kernels),
        "migrations": [asdict(migration) for migration in response.migrations],
        "variations": [[each.name, each.sigmas, list(map(numbered, each.kernels))] for each in response.variations],
        "differences": response.uncertainty and [asdict(each) for each in response.uncertainty.differences],
        "directions": list(response.directions),
        "notes": response.notes,
        "provenance": response.provenance.model_dump(mode="json"),
    }
    arrays = {f"{number}.{name}": each for number, (_, own) in enumerate(pieces) for name, each in own.items()}
    for species, directions in response.directions.items():
        arrays |= {f"directions.{species}.{name}": each for name, each in vars(directions).items()}
    arrays[HEADER] = json.dumps(header)
    with staged_file(path, overwrite) as scratch, scratch.open("wb") as stream:
        np.savez_compressed(stream, **arrays)


def from_arrays(arrays: dict[str, Any], true_bins: TrueBins | None = None) -> Response:
    """Make the response from an opened archive. ``true_bins`` is used for matrices that do not state their own."""
    if HEADER not in arrays:
        raise InputError("not a saved response. The `matrix` plugin reads plain NumPy matrices")
    header = json.loads(str(arrays[HEADER]))
    if header["format_version"] not in (1, FORMAT_VERSION):
        raise InputError(f"format version {header['format_version']} needs a newer nuosc-dnn")
    if header["format_version"] == 1:
        header |= {"classes": [header["classes"]] * len(header["kinds"]), "variations": []}
    distinct = []
    for number, (kind, classes) in enumerate(zip(header["kinds"], header["classes"], strict=True)):
        own = {name.partition(".")[2]: each for name, each in arrays.items() if name.startswith(f"{number}.")}
        if header["format_version"] == 1 and kind == "sampled":
            own = _sampled_from_version_1(own, number)
        distinct.append(_put_together(kind, own, tuple(classes), true_bins))

    def named(numbers: Mapping[str, int]) -> dict[str, Kernel]:
        return {name: distinct[number] for name, number in numbers.items()}

    differences = TypeAdapter(tuple[Difference, ...] | None).validate_python(header.get("differences"))
    return Response(
        named(header["kernels"]),
        TypeAdapter(tuple[ClassMigration, ...]).validate_python(header["migrations"]),
        tuple(header["notes"]),
        Provenance.model_validate(header["provenance"]),
        tuple(Variation(name, tuple(sigmas), tuple(map(named, each))) for name, sigmas, each in header["variations"]),
        uncertainty=None if differences is None else GeneratorUncertainty(partial(tuple, differences)),
        directions={
            species: Directions(*(arrays[f"directions.{species}.{each.name}"] for each in fields(Directions)))
            for species in header.get("directions", ())
        },
    )


def load_response(path: str | Path) -> Response:
    """Open what ``save_response`` wrote, in this release or an earlier one. Nothing in the file is run.

    Args:
        path: The .npz file.

    >>> import nuosc_dnn as nd
    >>> file = getfixture("tmp_path") / "mine.npz"
    >>> nd.save_response(nd.response("gaussian", resolution={"nue": 0.1}), file)
    >>> nd.load_response(file)
    <Response for nue, nuebar>
    """
    with naming(Path(path)), numpy_file(Path(path)) as arrays:
        return from_arrays(arrays)
