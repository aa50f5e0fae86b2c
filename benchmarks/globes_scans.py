"""The standard scans as an analyser would loop over them in GLoBES: local fits from every degenerate start."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from itertools import product
from typing import Any

import nuosc_dnn as nd
from globes_bridge import Fit, Globes

# The local fits of which a point's χ² is the lowest.
Point = list[Fit]


def local_fits(
    experiment: nd.Experiment, fixed: dict[str, float], *, wrong_ordering: bool = False, data: Any = None
) -> Point:
    """Both octants, both orderings, and two values of δCP, of whichever are free."""
    truth = asdict(experiment.truth)
    flipped = truth["dm21"] - truth["dm31"]
    choices = {
        "theta23": (truth["theta23"], math.pi / 2 - truth["theta23"]),
        "dm31": (flipped,) if wrong_ordering else (truth["dm31"], flipped),
        "delta_cp": (truth["delta_cp"], truth["delta_cp"] + math.pi),
    }
    varied = {name: values for name, values in choices.items() if name not in fixed}
    free = [name for name in (*truth, "density_scale") if name not in fixed]
    priors = {name: width for name, width in experiment.priors.items() if name in free}
    starts = (dict(zip(varied, values, strict=True)) for values in product(*varied.values()))
    return [Fit(truth, start | fixed, free, priors, data) for start in starts]


def cp_violation(experiment: nd.Experiment, deltas: Sequence[float]) -> list[Point]:
    truths = (experiment.with_truth(delta_cp=delta) for delta in deltas)
    return [local_fits(each, {"delta_cp": 0.0}) + local_fits(each, {"delta_cp": math.pi}) for each in truths]


def mass_ordering(experiment: nd.Experiment, deltas: Sequence[float]) -> list[Point]:
    return [local_fits(experiment.with_truth(delta_cp=delta), {}, wrong_ordering=True) for delta in deltas]


def grid(experiment: nd.Experiment, **axes: Sequence[float]) -> list[Point]:
    return [local_fits(experiment, dict(zip(axes, values, strict=True))) for values in product(*axes.values())]


def run(globes: Globes, points: Sequence[Point]) -> tuple[list[float], float]:
    """Each point's χ², and the CPU seconds of all. A fit that leaves its start's mass ordering does not count."""
    fits = [fit for point in points for fit in point]
    minima = globes.minimise(fits)
    values = iter(
        found.chi2 if found.params["dm31"] * fit.start["dm31"] > 0 else math.inf
        for fit, found in zip(fits, minima, strict=True)
    )
    return [min(next(values) for _ in point) for point in points], sum(found.cpu_seconds for found in minima)
