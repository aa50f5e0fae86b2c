"""The sections on time and memory. Most run a script of benchmarks/, and read what it prints."""

import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import globes_bridge
import nuosc_dnn as nd
from validation.inputs import BEAM, CDR, TDR, WIDE, Inputs, MissingInput
from validation.page import Parts, capitalised, table
from validation.scripts import printed, printed_rows

DEFINITIONS = {
    "DUNE TDR": TDR,
    "DUNE CDR": CDR,
    "CHIPS": "aedl/chips/CHIPS-GLB/glb-CHIPS10-7mrad-ME-FAR.glb",
    "`t2k2_final_wsmear`": "aedl/t2k2/t2k2_final_wsmear.glb",
    "GLoBES's `NFstandard`": "aedl/globes-stock/Standard/NFstandard.glb",
    "GLoBES's `BB_350`": "aedl/globes-stock/BB350/BB_350.glb",
    "GLoBES's `T2K`": "aedl/globes-stock/T2K/T2K.glb",
    "GLoBES's `NOvA`": "aedl/globes-stock/NOvA/NOvA.glb",
}
MILLIONS = 4
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


def _libglobes() -> Path:
    try:
        return Path(globes_bridge.find_library())
    except globes_bridge.GlobesError:
        raise MissingInput("libglobes, which NUOSC_LIBGLOBES can name") from None


def _cpu_seconds(*words: object, is_first_run: bool = False) -> float:
    """The CPU time of a whole nuosc process on one thread. A first run has to compile its kernels."""
    with TemporaryDirectory() as folder:
        environment = os.environ | _ONE_THREAD | ({"NUMBA_CACHE_DIR": folder} if is_first_run else {})
        command, before = [sys.executable, "-m", "nuosc_dnn", *map(str, words), "--threads", "1"], os.times()
        subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def against_globes(inputs: Inputs) -> Parts:
    _libglobes()
    paths = {name: inputs.path(file) for name, file in DEFINITIONS.items()}
    included = str(inputs.path("aedl/chips"))  # CHIPS names its included files from there.
    found = {
        name: printed_rows("benchmarks/against_globes.py", path, GLB_PATH=included) for name, path in paths.items()
    }
    tdr, every = found["DUNE TDR"], [(name, scan, row) for name, own in found.items() for scan, row in own.items()]
    yield (
        "`benchmarks/against_globes.py` runs each scan here and in GLoBES 3.2.18, built with `-O3`, on one thread "
        "each. GLoBES makes local fits from both octants and both orderings. It runs the whole CP-violation curve. Of "
        "the other scans it runs a few random points, and its time is scaled up."
    )
    rows = {
        name: [f"{1e3 * float(row['ours [s]']):,.0f} ms, {int(row['ratio']):,}×" for row in own.values()]
        for name, own in found.items()
    }
    header = [f"{capitalised(scan)}, {int(row['points']):,} points" for scan, row in tdr.items()]
    yield table("Our CPU time, and how many times as long GLoBES takes", ["Definition", *header], rows)
    below, above = ([float(row[key]) for *_, row in every if row[key] != "–"] for key in ("χ² − GLoBES's, from", "to"))
    span = f"{min(below):z.4f} and {max(above):z.4f}".replace("-", "−")
    name, scan, _ = min(every, key=lambda each: float(each[2]["ratio"]))
    yield (
        f"The ratio is lowest for the {scan} of {name}. At the points that both programs fitted, our χ² minus GLoBES's "
        f"lies between {span}. Where ours is lower, GLoBES's minimiser has stopped "
        "early."
    )

    unit, path = float(tdr["CP violation"]["GLoBES [s]"]), paths["DUNE TDR"]
    # The first of two runs also compiles whatever is not yet in the cache.
    times = {
        "`nuosc compare`": min(_cpu_seconds("compare") for _ in range(2)),
        "`nuosc compare DUNE_GLoBES.glb`": _cpu_seconds("compare", path),
        "The first `nuosc sensitivity cp-violation` after installing, which compiles": _cpu_seconds(
            "sensitivity", "cp-violation", is_first_run=True
        ),
    }
    yield (
        "Seconds differ from machine to machine, so the next table also has a unit that carries over: the CPU time of "
        f"GLoBES's CP-violation curve on the TDR, which was {unit:.1f} s in this run."
    )
    rows = {name: [f"{seconds:.1f}", f"{seconds / unit:.2f}"] for name, seconds in times.items()}
    yield table("CPU time of a whole process, on one thread", ["", "Seconds", "In that unit"], rows)


def with_new_physics(inputs: Inputs) -> Parts:
    if not (snu := _libglobes().with_name("libsnu.so")).exists():
        raise MissingInput("libsnu.so beside libglobes. benchmarks/new_physics.py says how it is built")
    found, columns = (
        printed_rows("benchmarks/new_physics.py", snu, inputs.path(TDR)),
        ("ours [s]", "GLoBES [s]", "ratio"),
    )
    yield (
        "`benchmarks/new_physics.py` runs an NSI profile with its phase floating and a sterile contour on the TDR, in "
        "the normal ordering, here and in GLoBES with snu 1.1. GLoBES makes local fits from both octants and two "
        "values of each phase at a few random points, and its time is scaled up. The last row is one call of "
        "[`nd.Likelihood`](fits.md#your-own-minimiser-or-sampler) against one of `glbChiSys`, which also profiles the "
        "nuisances."
    )
    rows = {capitalised(name): [f"{float(row[key]):,g}" for key in columns] for name, row in found.items()}
    yield table("CPU time on one thread", ["", "Ours [s]", "GLoBES [s]", "Ratio"], rows)


def of_an_oscillogram(inputs: Inputs) -> Parts:
    if not (inputs.nufast_earth and inputs.jaxnu_python):
        raise MissingInput("--nufast-earth and --jaxnu-python")
    found = printed_rows("benchmarks/oscillogram.py", inputs.nufast_earth.absolute(), inputs.jaxnu_python.absolute())
    yield (
        "`benchmarks/oscillogram.py` computes all nine probabilities on one grid of energies and zenith angles, "
        "through the same shells of the Earth, in three programs."
    )
    header = ["", "CPU time [ms]", "Times as long", "Largest difference from our P(νμ → νe)"]
    yield table("One oscillogram on one thread", header, {name: row.values() for name, row in found.items()})


def of_commands(inputs: Inputs) -> Parts:
    tdr, events = inputs.path(TDR), inputs.path(WIDE)
    small, large = printed_rows("benchmarks/commands.py"), printed_rows("benchmarks/commands.py", tdr, events)
    few, many = (len(nd.read_events(files)) for files in (None, events))
    yield (
        "`benchmarks/commands.py` runs each command twice in one process, on all cores, with the kernels already "
        "compiled. The first run includes Python's start and the imports, so it is what you wait for in a terminal. "
        "The second is what the same call takes in a Python session. The small inputs are the built-in experiment and "
        f"the {few:,} shipped events. The large ones are the TDR, {many:,} events, a longer table for `scan-cut`, and "
        "the options in the last column."
    )

    def cells(row: dict[str, str] | None) -> list[str]:
        if row is None:
            return ["–"] * 3
        seconds = (float(row[key]) for key in ("process [s]", "call [s]"))
        return [*(f"{each:.{2 if each < 1 else 1}f}" for each in seconds), row["peak memory [MB]"]]

    def options(name: str) -> str:
        more = large.get(name, {}).get("more options", "–")
        return "" if more == "–" else f"`{more}`"

    rows = {f"`{name}`": [*cells(row), *cells(large.get(name)), options(name)] for name, row in small.items()}
    header = [f"{size}: {what}" for size in ("Small", "Large") for what in ("command [s]", "call [s]", "peak [MB]")]
    yield table("Wall time and peak memory", ["`nuosc`", *header, "Large: options"], rows)


def of_streaming(inputs: Inputs) -> Parts:
    text = printed("benchmarks/streaming.py", inputs.path(BEAM).parent, MILLIONS)
    line = r"^ *([\d,]+ \w+, \w+), (.*?) +([\d.]+) s, +([\d.]+) s of CPU, peak +(\d+) MB"
    rows, bare = {}, {}
    for sample, job, wall, cpu, peak in re.findall(line, text, re.MULTILINE):
        # The bare read is the first job of each sample.
        read = bare.setdefault(sample, float(cpu))
        rows[f"{sample}: {job}"] = [wall, cpu, f"{float(cpu) / read:.1f}" if read >= 0.1 else "–", peak]
    yield (
        "`benchmarks/streaming.py` times the way from a file to a response. The row named idealised has the paper's "
        "detector on one thread, and the others have the realistic one. The events are in a flat tree, compressed by "
        "ZSTD, which uproot reads fastest, or by zlib in small baskets, as ROOT writes by default. The rows are "
        'those of a table: "our read" applies a cut and a label, and "columns" builds the whole response. Each job is '
        "set against the bare read of the same file by uproot or pyarrow, where that is long enough to time well."
    )
    header = ["Input and job", "Wall [s]", "CPU [s]", "CPU over the bare read", "Peak [MB]"]
    yield table("From files to responses", header, rows)
