"""From files to matrices: time beside a bare read, memory, and how both grow with the events.

python benchmarks/streaming.py ../shared/events [MILLIONS] [--train]

Each job runs in a fresh process, after a small run that loads the compiled code. The detector is the default one,
except in the row "idealised", which has the paper's on one thread. --train adds a training that is allowed less memory
than its events would take. That limit works on Linux, and does not count files that are mapped into memory.
"""

import resource
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, process_time
from typing import Any

from reading import repeat_tree, with_uproot

import nuosc_dnn as nd
from nuosc_dnn.events.tables.table_file import open_tables

Job = Callable[[Path], object]


def simulated(name: str, threads: int, path: Path, detector: nd.Detector | None = None) -> object:
    made = nd.response(name, events=path, detector=detector, compute=nd.Compute(threads))
    return made.matrix("numu", [0.5, 1, 2, 4, 8])


def from_columns(path: Path) -> object:
    return nd.response_from_columns(path, "true_energy", "reco_energy", flavour="neutrino", weight="weight")


def stream_table(path: Path) -> None:
    """The reading alone: two energies, a cut and a label for each row."""
    roles = {"true": "true_energy", "reco": "reco_energy", "cut": "weight > 0 && reco_energy > 0.5", "kind": "neutrino"}
    for chunk in open_tables(path, roles)[0].chunks(100_000):
        with chunk.read() as rows:
            _ = rows.numbers("true"), rows.numbers("reco"), rows.passes("cut"), rows.labels("kind")


def write_tables(events: Path, folder: Path, name: str) -> None:
    from pyarrow import csv, parquet

    for suffix in ("root", "parquet"):
        nd.reconstruct(events, folder / f"{name}.{suffix}", "calorimetric")
    csv.write_csv(parquet.read_table(folder / f"{name}.parquet"), folder / f"{name}.csv")


def read_table(path: Path) -> None:
    import uproot
    from pyarrow import csv, parquet

    names = ["true_energy", "reco_energy", "neutrino", "weight"]
    if path.suffix == ".csv":
        csv.read_csv(path, convert_options=csv.ConvertOptions(include_columns=names))
    elif path.suffix == ".parquet":
        parquet.read_table(path, columns=names)
    else:
        uproot.open(path)["nuosc"].arrays(names, library="np")


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def timed(job: Job, warm_up: Path, path: Path) -> str:
    warnings.simplefilter("ignore")
    job(warm_up)
    times: list[tuple[float, float]] = []
    while len(times) < 3 and sum(wall for wall, _ in times) < 8:
        wall, cpu = perf_counter(), process_time()
        job(path)
        times.append((perf_counter() - wall, process_time() - cpu))
    return "{:6.2f} s, {:6.2f} s of CPU, peak {:5.0f} MB".format(*min(times), peak_megabytes())


def capped_training(warm_up: Path, path: Path, room: int = 300 * 2**20) -> str:
    size = sum(chunk.particles.nbytes + 33 * len(chunk) for chunk in nd.open_events(path).chunks())  # with six columns
    nd.train(warm_up, "paper", epochs=1)
    status = Path("/proc/self/status").read_text()
    held = int(status.partition("VmData:")[2].split()[0]) * 1024
    resource.setrlimit(resource.RLIMIT_DATA, (held + room, held + room))
    start = perf_counter()
    card = nd.train(path, "paper", epochs=1).card
    taken = perf_counter() - start
    return f"one epoch on {card.training_events:,} events of {size >> 20} MB in all, in {room >> 20} MB: {taken:.0f} s"


def main(samples: Path, millions: int, with_training: bool) -> None:
    with TemporaryDirectory() as scratch, ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:

        def fresh(function: Callable[..., Any], *arguments: Any) -> Any:
            return pool.submit(function, *arguments).result()

        folder = Path(scratch)
        small, tenth, large, like_root = (folder / f"{name}.root" for name in ("head", "tenth", "all", "zlib"))
        sizes = {small: 100_000, tenth: millions * 100_000, large: millions * 10**6, like_root: millions * 100_000}
        for path, count in sizes.items():
            fresh(repeat_tree, samples / "nuwro_numu_fhc_a.root", path, count, path == like_root)
        jobs: dict[str, Job] = {"uproot's read": with_uproot}
        for name, threads in product(("calorimetric", "paper", "best"), (1, 2)):
            jobs[f"{name}, threads={threads}"] = partial(simulated, name, threads)
        jobs["calorimetric, idealised"] = partial(simulated, "calorimetric", 1, detector=nd.Detector.paper())
        for path in (tenth, large, like_root):
            for name, job in jobs.items():
                if path == like_root and name.startswith(("paper", "best")):
                    continue
                taken = fresh(timed, job, small, path)
                print(
                    f"{sizes[path]:>10,} events, {'zlib' if path == like_root else 'ZSTD'}, {name:24}",
                    taken,
                    flush=True,
                )
        fresh(write_tables, small, folder, "small")
        fresh(write_tables, large, folder, "large")
        for suffix in ("root", "parquet", "csv"):
            for name, job in (("bare read", read_table), ("our read", stream_table), ("columns", from_columns)):
                taken = fresh(timed, job, folder / f"small.{suffix}", folder / f"large.{suffix}")
                print(f"{millions * 10**6:>10,} rows, {suffix + ', ' + name:26}", taken, flush=True)
        if with_training:
            print(fresh(capped_training, small, large))


if __name__ == "__main__":
    sizes = [int(each) for each in sys.argv[2:] if each.isdigit()]
    main(Path(sys.argv[1]), sizes[0] if sizes else 10, "--train" in sys.argv)
