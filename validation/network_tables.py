"""The shipped networks on events that they were not trained on: python validation/network_tables.py EVENTS_FOLDER"""

from itertools import pairwise, product

import numpy as np
import typer
from published import GENIE, WIDE, Samples, percent, show

import nuosc_dnn as nd
from nuosc_dnn.detector.detector import NEUTRON_SCENARIOS

MODELS = ("calorimetric", "paper", "best")
BEAM, EDGES = (0.5, 6), (0.2, 0.5, 1, 2, 4, 10, 20)


def cells(values: np.ndarray, scale: float = 100) -> list[str]:
    return [f"{scale * value:.1f}" for value in values]


def main(samples: Samples) -> None:
    rows = {}
    for neutrons, model in product(NEUTRON_SCENARIOS, MODELS):
        found = nd.evaluate(samples / "nuwro_numu_fhc_b.root", model, nd.Detector.paper(neutrons), bins=BEAM)
        rows[f"{neutrons}, {model}"] = [*cells(found.resolution), *cells(found.half_width_68), percent(found.bias[0])]
    show("νμ of the beam, 0.5–6 GeV [%]", ("standard deviation", "68% half-width", "bias"), rows)

    ranges = [f"{low:g}–{high:g}" for low, high in pairwise(EDGES)]
    rows = {}
    for neutrons in NEUTRON_SCENARIOS:
        found = nd.evaluate(samples / WIDE, "best", nd.Detector.paper(neutrons), bins=EDGES)
        rows |= {f"{neutrons}, {level}%": cells(getattr(found, f"coverage_{level}")) for level in (68, 95)}
    show("Coverage against the estimated energy [%]", ranges, rows)

    rows = {}
    for name, files in {"NuWro": WIDE, "GENIE": GENIE}.items():
        found = nd.evaluate(samples / files, "best", bins=BEAM)
        keys = ("tagged_antineutrinos", "tagged_neutrinos", "coverage_68", "coverage_95")
        rows[name] = cells(np.concatenate([getattr(found, key) for key in keys]))
    show("Tagged as ν̄, and coverage, 0.5–6 GeV [%]", ("ν̄", "ν", "68%", "95%"), rows)

    angles, widths = {}, {}
    for neutrons, model in product(("none", "direction"), MODELS):
        found = nd.evaluate(samples / WIDE, model, nd.Detector.paper(neutrons), atmospheric=True, bins=EDGES)
        angles[f"{neutrons}, {model}"] = cells(found.angle_68, np.degrees(1))
        widths[f"{neutrons}, {model}"] = cells(found.resolution)
        if model == "best":
            angles[f"{neutrons}, best's coverage [%]"] = cells(found.coverage_angle_68)
    show("Atmospheric: the angle that holds 68% [°]", ranges, angles)
    show("Atmospheric: standard deviation of E_reco/E_true [%]", ranges, widths)


if __name__ == "__main__":
    typer.run(main)
