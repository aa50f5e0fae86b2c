"""The sections that set an experiment of ours, or a fit to data, beside the collaborations' own."""

import re

import numpy as np

import nuosc_dnn as nd
from nuosc_dnn.sensitivity.figures import figure
from validation.inputs import Inputs
from validation.page import Parts, table
from validation.scripts import printed

PRECISIONS = ["delta_cp", "theta23", "dm31"]
_ORDERING = re.compile(
    r"(\w+) ordering: χ² = (\S+)\n.*\] +(.*?) +published: (.*)\n.*3σ +(.*?) +published: (.*)",
)


def built_in(inputs: Inputs) -> Parts:
    rows, totals = {}, []
    for name, experiment in {"The TDR": inputs.tdr(), "`dune`": nd.load_experiment("dune")}.items():
        intervals = nd.precision(experiment, PRECISIONS).intervals
        widths = (figure(key).displayed(intervals[key].half_width) for key in PRECISIONS)
        rows[name] = [f"{x:#.3g}" for x in (nd.cp_violation(experiment).significance.max(), *widths)]
        totals.append([[rule.signal.sum(), rule.background.sum()] for rule in nd.rates(experiment).detectors[0].rules])
    ratios = np.divide(totals[1], totals[0])
    yield (
        "[`dune`](globes.md#the-built-in-experiment) is our own approximation of the TDR. Each rule's total signal and "
        f"total background is {ratios.min():.3f} to {ratios.max():.3f} times the TDR's. The table comes from "
        "`nd.cp_violation` and `nd.precision`, with each experiment's own response and systematics."
    )
    yield table("Sensitivities", ["", "Peak of CP violation [σ]", *(figure(key).title for key in PRECISIONS)], rows)


def t2k_and_nova(inputs: Inputs) -> Parts:
    for experiment in ("T2K_2303.03222", "NOvA_2025.04361"):
        inputs.path(f"aedl/*/*/{experiment}")
    text = printed("examples/t2k_nova.py", inputs.path("aedl"))
    rows = {name.capitalize(): [x.replace("-", "−") for x in cells] for name, *cells in _ORDERING.findall(text)}
    yield (
        "[`examples/t2k_nova.py`](fits.md#t2k-and-nova) fits public definitions of T2K and NOvA, with their data and a "
        "reactor prior. The published values are those of the collaborations' joint analysis, Nature 646, 818 (2025)."
    )
    header = ["Ordering", "χ²", "Δm²32 [10⁻³ eV²]", "Published", "δCP / π at 3σ", "Published"]
    yield table("The joint fit in each ordering", header, rows)
