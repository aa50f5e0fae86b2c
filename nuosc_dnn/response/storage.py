"""A response in one NumPy archive: its arrays, and JSON that says how they fit together."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.output import staged_file
from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.events.file import naming
from nuosc_dnn.response.gaussian import Gaussian
from nuosc_dnn.response.matrix import MOST_CELLS, MigrationMatrix
from nuosc_dnn.response.model import ClassMigration, Kernel, Response
from nuosc_dnn.response.sampled import Sampled

FORMAT_VERSION = 1
HEADER = "nuosc_response"

# GeV. Functions are stored as their values here; between these, √E is right to 1e-6.
_ENERGIES = np.geomspace(1e-4, 1e4, 4001)


@contextmanager
def numpy_file(path: Path) -> Iterator[dict[str, Any]]:
    """The arrays of an .npz by name, or the one of an .npy. What goes wrong with them counts as damage to the file."""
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
    match kernel:
        case Sampled():
            names = "weights", "squares", "edges", "extent", "is_gaussian"
            return "sampled", {name: getattr(kernel, name) for name in names}
        case MigrationMatrix():
            fields = "probabilities", "true_edges", "reco_edges", "covered"
            return "matrix", {name: getattr(kernel, name) for name in fields}
        case Gaussian():
            with np.errstate(all="ignore"):
                curves = {name: getattr(kernel, name)(_ENERGIES) + 0 * _ENERGIES for name in ("sigma", "bias")}
            return "gaussian", {"energies": _ENERGIES, **curves}
    raise InputError(
        "only responses from events, from matrices with their own edges and from Gaussians can be saved. "
        "Export this one with its experiment, or save `response.matrix(species, edges)`"
    )


def _put_together(kind: str, arrays: dict[str, Any], classes: tuple[str, ...]) -> Kernel:
    if kind == "sampled":
        sums = arrays["weights"], arrays["squares"]
        return Sampled(*sums, arrays["edges"], tuple(arrays["extent"]), classes, bool(arrays["is_gaussian"]))
    if kind == "gaussian":
        return Gaussian(*(partial(np.interp, xp=arrays["energies"], fp=arrays[name]) for name in ("sigma", "bias")))
    return MigrationMatrix.from_probabilities(arrays.pop("probabilities"), **arrays, classes=classes)


def save_response(response: Response | MigrationMatrix, path: str | Path, overwrite: bool = False) -> None:
    """Keep a response whole, for any experiment: classes, their systematics, and what its Monte Carlo errors need.

    ``load_response`` and the ``matrix`` plugin open it again. A bare matrix is saved as one for all species.
    """
    response = response if isinstance(response, Response) else Response.for_all(response)
    distinct = list(dict.fromkeys(response.kernels.values()))
    pieces = [_taken_apart(kernel) for kernel in distinct]
    header = {
        "format_version": FORMAT_VERSION,
        "kinds": [kind for kind, _ in pieces],
        "kernels": {name: distinct.index(kernel) for name, kernel in response.kernels.items()},
        "classes": response.classes,
        "migrations": [asdict(migration) for migration in response.migrations],
        "notes": response.notes,
        "provenance": response.provenance.model_dump(mode="json"),
    }
    arrays = {f"{number}.{name}": each for number, (_, own) in enumerate(pieces) for name, each in own.items()}
    arrays[HEADER] = json.dumps(header)
    with staged_file(path, overwrite) as scratch, scratch.open("wb") as stream:
        np.savez_compressed(stream, **arrays)


def from_arrays(arrays: dict[str, Any]) -> Response:
    if HEADER not in arrays:
        raise InputError("not a saved response. The `matrix` plugin reads plain NumPy matrices")
    header = json.loads(str(arrays[HEADER]))
    if header["format_version"] != FORMAT_VERSION:
        raise InputError(f"format version {header['format_version']} needs a newer nuosc-dnn")
    distinct = []
    for number, kind in enumerate(header["kinds"]):
        own = {name.partition(".")[2]: each for name, each in arrays.items() if name.startswith(f"{number}.")}
        distinct.append(_put_together(kind, own, tuple(header["classes"])))
    return Response(
        {name: distinct[number] for name, number in header["kernels"].items()},
        TypeAdapter(tuple[ClassMigration, ...]).validate_python(header["migrations"]),
        tuple(header["notes"]),
        Provenance.model_validate(header["provenance"]),
    )


def load_response(path: str | Path) -> Response:
    """What ``save_response`` wrote. Nothing in the file is run."""
    with naming(Path(path)), numpy_file(Path(path)) as arrays:
        return from_arrays(arrays)
