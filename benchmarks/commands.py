"""Every command as a whole process, with its peak memory, and its work alone in a process that has done it before.

python benchmarks/commands.py [--cold] [DEFINITION.glb 'EVENTS*.root']

Without arguments the inputs are the built-in experiment and the shipped events. --cold empties the kernels' cache.
"""

import os
import shlex
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import nuosc_dnn as nd
from nuosc_dnn.core.result import Table

COMMANDS = [
    "--help",
    "plugins",
    "rates {experiment}",
    "chi2 {experiment} --at delta_cp=0",
    "fit {experiment} --minos",
    "sensitivity cp-violation {experiment}",
    "sensitivity mass-ordering {experiment}",
    "profile theta23 {experiment}",
    "contour theta23 delta_cp {experiment}",
    "precision {experiment}",
    "exposure {experiment}",
    "reach cp_violation_50% {experiment}",
    "pseudo-experiments {experiment}",
    "feldman-cousins {experiment} --toys 200",
    "events {events}",
    "evaluate {events}",
    "reconstruct {events} -o friend.parquet --overwrite",
    "train {events} --method paper --epochs 2 -o model.safetensors --overwrite",
    "compare {experiment} --events {events}",
    "export {experiment} --response paper --events {events}",
    "export {experiment} --response best --events {events}",
    "mock-data {experiment} --events {events} --proton-energy-moved 0.2",
    "scan-detector proton.threshold {experiment} --events {events} --values 0.02,0.05,0.1",
]
TWICE = """
import contextlib, io, sys, time
from nuosc_dnn.cli.main import main
for _ in range(2):
    start = time.perf_counter()
    with contextlib.suppress(SystemExit), contextlib.redirect_stdout(io.StringIO()):
        main()
print(time.perf_counter() - start)
"""


def measure(words: list[str], is_cold: bool) -> list[str]:
    with TemporaryDirectory() as folder:
        environment = os.environ | ({"NUMBA_CACHE_DIR": folder} if is_cold else {})
        quietly = {"cwd": folder, "env": environment, "stderr": subprocess.DEVNULL}
        start = perf_counter()
        child = subprocess.Popen([sys.executable, "-m", "nuosc_dnn", *words], stdout=subprocess.DEVNULL, **quietly)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = perf_counter() - start
        if status:
            sys.exit(f"nuosc {shlex.join(words)} failed")
        again = float(subprocess.check_output([sys.executable, "-c", TWICE, *words], **quietly))
    return [f"{seconds:.2f}", f"{again:.2f}", f"{usage.ru_maxrss / 1024:.0f}"]


if __name__ == "__main__":
    paths = [Path(word).absolute() for word in sys.argv[1:] if word != "--cold"]
    experiment, events = map(str, paths or ["dune", Path(nd.__file__).parent / "data/events/nuwro_*.root"])
    rows = []
    for command in COMMANDS:
        words = [word.format(experiment=experiment, events=events) for word in command.split()]
        name = command.replace(" {experiment}", "").replace(" --events {events}", "").replace(" {events}", "")
        rows.append([name, *measure(words, "--cold" in sys.argv)])
    print(Table("nuosc", ("command", "process [s]", "call [s]", "peak memory [MB]"), rows))
