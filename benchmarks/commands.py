"""Every command as a whole process, with its peak memory, and as a call in a process that has done that work before.

python benchmarks/commands.py [DEFINITION.glb 'EVENTS*.root']

Without arguments the inputs are small: the built-in experiment, the shipped events and each command's defaults. With
them, the scans also get more points, and the made-up table of a selection gets more rows. The peak memory is
read from Linux's /proc, since the usual call would include that of this script.
"""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import time

from selections import write as write_selections

import nuosc_dnn as nd
from globes_bridge import GlobesError, find_library
from nuosc_dnn.core.result import Table

DATA = Path(nd.__file__).parent / "data"
SMALL_TABLE, LARGE_TABLE = 200_000, 2_000_000  # rows
# Each command, and the options that it gets only for large inputs. None leaves it out of those.
COMMANDS = {
    "--help": None,
    "plugins": None,
    "rates {experiment}": "",
    "chi2 {experiment} --at delta_cp=0": "",
    "fit {experiment} --minos": "",
    "check-globes {experiment}": "",
    "sensitivity cp-violation {experiment}": "--points 361",
    "sensitivity mass-ordering {experiment}": "--points 361",
    "profile theta23 {experiment}": "--points 361",
    "profile eps_emu {experiment} --physics nsi --free phi_emu": "--points 101",
    "contour theta23 delta_cp {experiment}": "--points 101",
    "precision {experiment}": "",
    "exposure {experiment}": "",
    "reach cp_violation_50% {experiment}": "",
    "pseudo-experiments {experiment}": "--toys 3000",
    "feldman-cousins {experiment} --toys 100": "",
    "events {events}": "",
    "evaluate {events}": "",
    "reconstruct {events} -o friend.parquet --overwrite": "",
    "train {events} --method paper --epochs 2 -o model.safetensors --overwrite": "",
    "compare {experiment} --events {events}": "",
    "export {experiment} --response best --events {events}": "",
    "mock-data {experiment} --events {events} --proton-energy-moved 0.2": "",
    "scan-detector proton.threshold {experiment} --events {events} --values 0.02,0.05,0.1": "",
    "scan-cut fit.yaml --response standard --vary nue_cut=0.7,0.85,0.95": "",
    "precision atmospheric --response best --events {events}": "",
    "compare atmospheric --response best --figure mass_ordering": None,
    "paper --quick -o figures{run}": None,
}
# Runs the command twice. It prints when the first run ended, the peak memory until then, and how long the second took.
TWICE = """
import contextlib, io, json, os, re, sys, time
from nuosc_dnn.cli.main import script
words, ends = sys.argv[1:], []
for run in "12":
    sys.argv[1:] = [word.replace("{run}", f"{os.getpid()}-{run}") for word in words]
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            script()
    except SystemExit as stop:
        if stop.code:
            raise
    ends.append((time.time(), int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024))
print(json.dumps([*ends[0], ends[1][0] - ends[0][0]]))
"""


def measure(words: list[str], folder: str) -> list[str]:
    start = time()
    done = subprocess.run([sys.executable, "-c", TWICE, *words], cwd=folder, capture_output=True, encoding="utf-8")
    if done.returncode:
        sys.exit(f"nuosc {shlex.join(words)} failed:\n{done.stderr}")
    if any(kernel.stat().st_mtime > start for kernel in DATA.parent.rglob("*.nbi")):
        return measure(words, folder)  # That run had to compile a kernel, which happens only once after installing.
    end, megabytes, again = json.loads(done.stdout)
    return [f"{end - start:.2f}", f"{again:.2f}", f"{megabytes:.0f}"]


def has_globes() -> bool:
    try:
        return bool(find_library())
    except GlobesError:
        return False


def main(paths: list[Path]) -> None:
    is_large, rows = bool(paths), []
    experiment, events = paths or (DATA / "dune/dune.glb", DATA / "events/nuwro_*.root")
    with TemporaryDirectory() as folder:
        write_selections(Path(folder), LARGE_TABLE if is_large else SMALL_TABLE)
        for command, more in COMMANDS.items():
            if (is_large and more is None) or (command.startswith("check-globes") and not has_globes()):
                continue
            words = [word.format(experiment=experiment, events=events, run="{run}") for word in command.split()]
            name = re.sub(r"( --events)? \{\w+\}| -o .*", "", command)
            more = more if is_large else ""
            rows.append([name, *measure(words + more.split(), folder), more or "–"])
    print(Table("nuosc", ("command", "process [s]", "call [s]", "peak memory [MB]", "more options"), rows))


if __name__ == "__main__":
    main([Path(word).absolute() for word in sys.argv[1:]])
