"""The shipped networks on events that they were not trained on: python validation/network_tables.py EVENTS_FOLDER"""

from itertools import pairwise, product

import numpy as np
import typer
from published import Samples, held_out, percent, show

import nuosc_dnn as nd
from nuosc_dnn.detector.detector import NEUTRON_SCENARIOS

MODELS = ("calorimetric", "paper", "best")
DETECTORS = (nd.Detector.realistic(), *map(nd.Detector.paper, NEUTRON_SCENARIOS))
BEAM, EDGES = (0.5, 6), (0.2, 0.5, 1, 2, 4, 10, 20)
RANGES = [f"{low:g}–{high:g}" for low, high in pairwise(EDGES)]


def cells(values: np.ndarray, scale: float = 100) -> list[str]:
    return [f"{scale * value:.1f}" for value in values]


def main(samples: Samples) -> None:
    beam, generators, rows = nd.read_events(samples / "nuwro_numu_fhc_b.root"), held_out(samples), {}
    for detector, model in product(DETECTORS, MODELS):
        found = nd.evaluate(beam, model, detector, bins=BEAM)
        widths = [*cells(found.resolution), *cells(found.half_width_68)]
        rows[f"{detector.name}, {model}"] = [*widths, percent(found.bias[0])]
    show("νμ of the beam, 0.5–6 GeV [%]", ("standard deviation", "68% half-width", "bias"), rows)

    wide, rows = generators["NuWro"], {}
    for code, model in product((12, 14), ("calorimetric", "best")):
        rows[f"{code}, {model}"] = cells(nd.evaluate(wide[wide.neutrino == code], model, bins=EDGES).half_width_68)
    show("68% half-width against the true energy [%]", RANGES, rows)

    rows = {}
    for name, events in generators.items():
        found = nd.evaluate(events, "best", bins=BEAM)
        keys = ("half_width_68", "bias", "tagged_antineutrinos", "tagged_neutrinos", "coverage_68", "coverage_95")
        rows[name] = cells(np.concatenate([getattr(found, key) for key in keys]))
    show("best on each generator, 0.5–6 GeV [%]", ("half-width", "bias", "ν̄ tagged", "ν tagged", "68%", "95%"), rows)

    found = nd.evaluate(wide, "best", bins=EDGES)
    rows = {f"{level}% interval": cells(getattr(found, f"coverage_{level}")) for level in (68, 95)}
    angles = {}
    for detector, model in product(DETECTORS[:2], MODELS):
        found = nd.evaluate(wide, model, detector, atmospheric=True, bins=EDGES)
        angles[f"{detector.name}, {model}"] = cells(found.angle_68, np.degrees(1))
        if model == "best":
            rows[f"68% angle, {detector.name}"] = cells(found.coverage_angle_68)
    show("Coverage against the estimated energy [%]", RANGES, rows)
    show("Atmospheric: the angle that holds 68% [°]", RANGES, angles)


if __name__ == "__main__":
    typer.run(main)
