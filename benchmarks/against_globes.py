"""Each analysis in this engine and in an installed GLoBES, one thread each, in CPU seconds.

python benchmarks/against_globes.py [DEFINITION.glb ...]

GLoBES runs the whole CP-violation curve. Of the other scans it runs a few points, and its time is scaled up.
"""

import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from time import process_time
from typing import Any

import globes_scans
import numpy as np

import globes_bridge
import nuosc_dnn as nd
from nuosc_dnn.core.result import Table

BUILT_IN = Path(nd.__file__).parent / "data/dune/dune.glb"
DELTAS = np.linspace(-np.pi, np.pi, 37)
ANGLES = np.radians(np.linspace(40, 51, 37))
TOYS, SAMPLED = 200, 4


def timed(scan: Callable[[], Any]) -> tuple[Any, float]:
    times = []
    for _ in range(3):
        start = process_time()
        result = scan()
        times.append(process_time() - start)
    return result, min(times)


def toy_fits(experiment: nd.Experiment) -> list[globes_scans.Point]:
    """As ours: a global fit, and one at the true δCP."""
    rules = [rule for detector in nd.rates(experiment).detectors for rule in detector.rules]
    random, true_delta = np.random.default_rng(0), {"delta_cp": experiment.truth.delta_cp}
    toys = ([random.poisson(rule.signal + rule.background) for rule in rules] for _ in range(TOYS))
    return [
        globes_scans.local_fits(experiment, {}, data=toy) + globes_scans.local_fits(experiment, true_delta, data=toy)
        for toy in toys
    ]


def measure(path: Path, globes: globes_bridge.Globes | None) -> Table:
    experiment, one = nd.load_experiment(path).with_data(None), nd.Compute(threads=1)
    scans = {
        "CP violation": (
            lambda: nd.cp_violation(experiment, compute=one),
            globes_scans.cp_violation(experiment, DELTAS),
        ),
        "mass ordering": (
            lambda: nd.mass_ordering(experiment, compute=one),
            globes_scans.mass_ordering(experiment, DELTAS),
        ),
        "θ23 profile": (
            lambda: nd.profile(experiment, "theta23", ANGLES, compute=one),
            globes_scans.grid(experiment, theta23=ANGLES),
        ),
        "θ23–δCP contour": (
            lambda: nd.contour(experiment, "theta23", "delta_cp", ANGLES, DELTAS, compute=one),
            globes_scans.grid(experiment, theta23=ANGLES, delta_cp=DELTAS),
        ),
        "pseudo-experiments": (lambda: nd.pseudo_experiments(experiment, TOYS, compute=one), toy_fits(experiment)),
    }
    rows = []
    for name, (scan, points) in scans.items():
        result, seconds = timed(scan)
        cells = ["–"] * 4
        if globes:
            count = len(points) if name == "CP violation" else SAMPLED
            chosen = np.random.default_rng(0).choice(len(points), count, replace=False)
            chi2, theirs = globes_scans.run(globes, [points[index] for index in chosen])
            theirs *= len(points) / count
            excess = result.chi2.ravel()[chosen] - chi2
            gaps = ["–"] * 2 if name == "pseudo-experiments" else [f"{excess.min():+.4f}", f"{excess.max():+.4f}"]
            cells = [f"{theirs:.1f}", f"{theirs / seconds:.0f}", *gaps]
        rows.append([name, str(len(points)), f"{seconds:.4f}", *cells])
    return Table(path.name, ("scan", "points", "ours [s]", "GLoBES [s]", "ratio", "χ² − GLoBES's, from", "to"), rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", globes_bridge.AedlWarning)
    for path in list(map(Path, sys.argv[1:])) or [BUILT_IN]:
        try:
            globes = globes_bridge.Globes(path)
        except globes_bridge.GlobesError as error:
            globes = None
            print(error, file=sys.stderr)
        print(measure(path, globes), end="\n\n", flush=True)
