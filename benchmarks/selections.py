"""Two selections from one large table: CPU time beside uproot's bare read of the same columns, and the peak memory.

python benchmarks/selections.py [MILLIONS]
"""

import resource
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
import uproot

import nuosc_dnn as nd

BLOCK = 100_000
SCORES, ENERGIES = ("cvnnue", "cvnnumu", "my_nue"), ("Ev_reco_nue", "Ev_reco_numu", "my_energy")
CONFIG = """
responses:
  standard: {plugin: selection, file: caf.root, preset: dune-tdr}
  mine:
    plugin: selection
    file: caf.root
    preset: dune-tdr
    samples:
      "nue*": {select: my_nue > 0.85 && cvnnumu < 0.5, reco_energy: my_energy}
      "numu*": {select: cvnnumu > 0.5 && my_nue < 0.85, reco_energy: my_energy}
"""


def write(folder: Path, rows: int) -> None:
    """Write a table of random events, stored as in the TDR's CAFs: in double precision, and compressed by zlib."""
    random = np.random.default_rng(0)
    with uproot.create(folder / "caf.root", compression=uproot.ZLIB(1)) as file:
        for _ in range(rows // BLOCK):
            true, is_charged = random.lognormal(1, 0.9, BLOCK), random.random(BLOCK) < 0.75
            neutrino = random.choice(np.array([12, -12, 14, -14, 16, -16], np.int32), BLOCK)
            visible = true * np.where(is_charged, 1, random.random(BLOCK))
            columns = {"Ev": true, "nuPDG": neutrino, "isCC": is_charged.astype(np.int32)}
            columns |= {f"vtx_{axis}": random.uniform(51, 310, BLOCK) for axis in "xyz"}
            columns |= {name: visible * random.lognormal(0, 0.15, BLOCK) for name in ENERGIES}
            for name, code in zip(SCORES, (12, 14, 12), strict=True):
                columns[name] = random.random(BLOCK) ** np.where(is_charged & (abs(neutrino) == code), 0.05, 20)
            if "caf" not in file:
                file.mktree("caf", {name: values.dtype for name, values in columns.items()})
            file["caf"].extend(columns)
    (folder / "fit.yaml").write_text(CONFIG)


def bare_read(folder: Path) -> None:
    for _ in uproot.iterate({folder / "caf.root": "caf"}, step_size=BLOCK, library="np"):
        pass


def two_responses(folder: Path) -> None:
    nd.load_study(folder / "fit.yaml").responses(["standard", "mine"], nd.Compute(threads=1))


def comparison(folder: Path) -> None:
    nd.compare(folder / "fit.yaml", baseline="standard", figures=["cp_violation"])


def measured(work: Callable[[Path], None], folder: Path) -> tuple[float, float]:
    nd.load_study(folder / "fit.yaml")  # the imports do not grow with the table
    start = process_time()
    work(folder)
    return process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        write(Path(scratch), int(1e6 * float(sys.argv[1] if len(sys.argv) > 1 else 10)))
        for job in (bare_read, two_responses, comparison):
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                seconds, megabytes = pool.submit(measured, job, Path(scratch)).result()
            print(f"{job.__name__}: {seconds:.1f} s, peak {megabytes:.0f} MB", flush=True)
