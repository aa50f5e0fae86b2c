"""Reading speed beside uproot's and pyhepmc's, and memory on a large file.

python benchmarks/reading.py ../shared/events [MILLIONS]
"""

import resource
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import awkward as ak
import pyhepmc
import uproot

from nuosc_dnn.events.source import open_events

SCALARS = ["cc", "PDGnu", "Enu_true", "tgt", "Weight"]
VECTORS = ["pdg", "px", "py", "pz"]


def seconds(work: Callable[[Path], object], path: Path, repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        start = process_time()
        work(path)
        times.append(process_time() - start)
    return min(times)


def ours(path: Path) -> int:
    return sum(len(chunk) for chunk in open_events(path).chunks())


def with_uproot(path: Path) -> None:
    with uproot.open(path) as file:
        for _ in file["FlatTree_VARS"].iterate(SCALARS + VECTORS, step_size=100_000):
            pass


def with_pyhepmc(path: Path) -> None:
    with pyhepmc.open(path) as events:
        for event in events:
            particles = event.numpy.particles
            _ = particles.pid, particles.status, particles.px, particles.py, particles.pz


def compare(path: Path, peer: Callable[[Path], None] | None) -> None:
    taken = seconds(ours, path)
    beside = f", {taken / seconds(peer, path):.2f} × the time {peer.__name__}" if peer else ""
    print(f"{path.name}: {ours(path) / taken:,.0f} events/s{beside}")


def repeat_tree(source: Path, path: Path, events: int, like_root: bool = False) -> None:
    """Write a tree that repeats the source's first 100,000 events.

    It has large ZSTD baskets, which uproot reads fastest, or with ``like_root`` small zlib ones, as ROOT writes them.
    """
    basket, compression = (4000, uproot.ZLIB(1)) if like_root else (100_000, uproot.ZSTD(1))
    with uproot.open(source) as file:
        arrays = file["FlatTree_VARS"].arrays(SCALARS + VECTORS, entry_stop=100_000, how=dict)
    branches = {name: arrays[name] for name in SCALARS} | {"fsp": ak.zip({name: arrays[name] for name in VECTORS})}
    with uproot.recreate(path, compression=compression) as file:
        types = {name: array.type.content for name, array in branches.items()}
        tree = file.mktree("FlatTree_VARS", types, field_name=lambda _, inner: inner)
        for _ in range(events // 100_000):
            for start in range(0, 100_000, basket):
                tree.extend({name: array[start : start + basket] for name, array in branches.items()})


def stream(path: Path) -> str:
    taken = seconds(ours, path, repeats=1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"{taken:.1f} s, {taken / seconds(with_uproot, path, 1):.2f} × the time with_uproot, peak {peak:.0f} MB"


def main(samples: Path, millions: int) -> None:
    warnings.simplefilter("ignore")
    with TemporaryDirectory() as scratch:
        large, hepmc, dat = (Path(scratch, name) for name in ("large.root", "events.hepmc", "FinalEvents.dat"))
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
            fresh.submit(repeat_tree, samples / "nuwro_numu_fhc_a.root", large, millions * 10**6).result()
            print(f"{millions} million events: {fresh.submit(stream, large).result()}")
        compare(samples / "nuwro_numu_fhc_a.root", with_uproot)

        text = (samples / "formats" / "neut_nuhepmc_v0.1.hepmc").read_text()
        first, end = text.index("\nE ") + 1, text.rindex("HepMC::")
        hepmc.write_text(text[:first] + text[first:end] * 30 + text[end:])
        compare(hepmc, with_pyhepmc)

        header, *rows = (samples / "formats" / "gibuu_FinalEvents.dat").read_text().splitlines(keepends=True)
        dat.write_text(header + "".join(f"{1:7}{event:7}{row[14:]}" for event in range(1, 50_001) for row in rows))
        compare(dat, None)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 10)
