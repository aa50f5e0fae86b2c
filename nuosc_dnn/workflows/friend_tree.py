"""Writing each event's reconstruction to a ROOT or Parquet table, whose rows line up with the user's own files."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.output import staged_file
from nuosc_dnn.core.parallel import Compute
from nuosc_dnn.core.result import FORMAT_VERSION, Result, Table
from nuosc_dnn.detector.detector import Detector
from nuosc_dnn.detector.observe import true_direction
from nuosc_dnn.events.selection import count_codes, faults
from nuosc_dnn.events.source import EventFiles, Part, Paths, Source, as_source
from nuosc_dnn.reco.estimate import Estimate, Estimator
from nuosc_dnn.reco.pipeline import Audit, Reconstruction
from nuosc_dnn.response.simulation import settings_of

TREE = "nuosc"
ABOUT = "nuosc_about"

NamedArrays = dict[str, NDArray[Any]]
_TRAINED_ON = "which the model may have been trained on"


class FriendTree(Result):
    """A summary of the file that ``reconstruct`` wrote.

    Attributes:
        path: The path of the file.
        rows: The number of its rows, one for each event.
        reconstructed: How many of the events were reconstructed.
        columns: The names of its columns.
        statuses: The meaning of each value of the column ``status``. An event that was reconstructed has 0.
        status_counts: The number of events with each status.
        notes: What a reader should know about how the result came about.
    """

    path: str
    rows: int
    reconstructed: int
    columns: list[str]
    statuses: list[str]
    status_counts: dict[int, int]
    notes: list[str]

    def tables(self) -> list[Table]:
        rows = [(self.statuses[status], str(status), f"{count:,}") for status, count in self.status_counts.items()]
        title = f"Wrote {self.path}, with a row for each of the {self.rows:,} entries"
        return [Table(title, ("events", "status", "rows"), rows, [f"NamedArrays: {', '.join(self.columns)}"])]


def _estimated(estimate: Estimate) -> NamedArrays:
    """The columns that an estimate gives, by their names in the file."""
    found = {"reco_energy": estimate.energy, "reco_uncertainty": estimate.uncertainty}
    if estimate.density is not None:
        found["reco_energy_low"], found["reco_energy_high"] = estimate.interval(0.68)
    found["antineutrino_score"] = estimate.antineutrino_score
    if estimate.direction is not None:
        found |= {f"reco_direction_{axis}": each for axis, each in zip("xyz", estimate.direction.T, strict=True)}
    found["reco_direction_uncertainty"] = estimate.direction_uncertainty
    return {name: values for name, values in found.items() if values is not None}


def _rows(reconstruction: Reconstruction, part: Part) -> Any:
    """Reconstruct one part of the events. Gives its columns, the meaning of each status, and its audit."""
    events = part.read()
    found, reasons = reconstruction(events), faults(events)
    reasons[_TRAINED_ON] = ~reconstruction.is_unseen(events)
    status = np.select(list(reasons.values()), range(1, len(reasons) + 1)).astype(np.int8)
    columns: NamedArrays = {
        "status": status,
        "true_energy": events.energy,
        "neutrino": events.neutrino,
        "weight": events.weight,
    }
    estimated = _estimated(found.estimate)
    if reconstruction.atmospheric:
        turned = true_direction(found.events, reconstruction.seed).T
        estimated |= {f"true_direction_{axis}": each for axis, each in zip("xyz", turned, strict=True)}
    for name, values in (estimated | {"calorimetric_energy": found.seen.visible_energy}).items():
        columns[name] = np.full(len(events), np.nan)
        columns[name][status == 0] = values
    return columns, ["reconstructed", *reasons], found.audit


def _root_writer(files: ExitStack, path: Path, first: NamedArrays, about: str) -> Callable[[NamedArrays], Any]:
    import uproot

    file = files.enter_context(uproot.recreate(path, compression=uproot.ZLIB(1)))
    file[ABOUT] = about
    tree = file.mktree(TREE, {name: values.dtype for name, values in first.items()})
    for name in first:
        # All digits of an estimate are random. Compressing them would take most of the writing time and save little.
        if name.startswith("reco_") or name == "antineutrino_score":
            tree[name].compression = None
    return tree.extend


def _parquet_writer(files: ExitStack, path: Path, first: NamedArrays, about: str) -> Callable[[NamedArrays], Any]:
    import pyarrow as pa
    from pyarrow import parquet

    schema = pa.table(first).schema.with_metadata({ABOUT: about})
    writer = files.enter_context(parquet.ParquetWriter(path, schema, use_dictionary=["status", "neutrino"]))
    return lambda columns: writer.write_table(pa.table(columns, schema=schema))


_WRITERS = {".root": _root_writer, ".parquet": _parquet_writer}


def reconstruct(
    events: Paths | Source | None,
    output: str | Path,
    model: str | Path | Estimator = "best",
    *,
    detector: Detector | str | Path | None = None,
    atmospheric: bool | None = None,
    seed: int = 0,
    overwrite: bool = False,
    compute: Compute | None = None,
) -> FriendTree:
    """Reconstruct events, and write the estimates to a file with one row for each event, in the same order.

    ROOT can use the file as a friend tree of the events. An event that is left out has a ``status`` above 0, and NaN
    for everything that is reconstructed.

    Args:
        events: Event files, or events that are already open. None stands for the shipped sample.
        output: The file to write. Its name ends in ``.parquet``, or in ``.root`` for a tree named ``nuosc``.
        model: The estimator, in any form that ``evaluate`` takes.
        detector: A ``Detector``, its file or its name, as for ``evaluate``.
        atmospheric: Whether each event is turned at random first. By default a network's own setting is used.
        seed: The seed of the random numbers. The same seed gives the same result.
        overwrite: Whether a file that exists already may be replaced.
        compute: Where the work runs: a ``Compute``, a number of threads or a dask client. By default it uses all cores.

    >>> import nuosc_dnn as nd
    >>> output = getfixture("tmp_path") / "energies.root"
    >>> nd.reconstruct(nd.read_events()[:100], output, "calorimetric").rows
    100
    """
    path, source, compute = Path(output), as_source(events), Compute.of(compute)
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"{path}: the output's name must end in .root or .parquet")
    if isinstance(source, EventFiles) and path.exists() and any(map(path.samefile, source.paths)):
        raise InputError(f"{path} is one of the event files. A friend tree goes into a file of its own")
    with staged_file(path, overwrite) as scratch, ExitStack() as files:
        reconstruction = Reconstruction.of(model, detector, atmospheric, seed)
        provenance = source.provenance.including(**settings_of(reconstruction), atmospheric=reconstruction.atmospheric)
        parts: Iterator[Any] = compute.map(
            partial(_rows, reconstruction), source.parts(compute.chunk_size), "Chunks of events"
        )
        if (first := next(parts, None)) is None:
            raise InputError("there are no events")
        about = {"format_version": FORMAT_VERSION, "statuses": first[1], "provenance": provenance.model_dump()}
        write = _WRITERS[path.suffix.lower()](files, scratch, first[0], json.dumps(about))
        audit, counts = Audit(), Counter[int]()
        for columns, _, own in chain([first], parts):
            write(columns)
            audit += own
            counts += count_codes(columns["status"])
        audit.report()
    return FriendTree(
        path=str(path),
        rows=counts.total(),
        reconstructed=counts[0],
        columns=list(first[0]),
        statuses=first[1],
        status_counts=dict(sorted(counts.items())),
        notes=audit.notes(),
        provenance=provenance,
    )
