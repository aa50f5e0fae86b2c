"""The bias of the paper's network on other generators (its Fig. 7): python validation/paper_bias.py EVENTS_FOLDER"""

from itertools import pairwise

import typer
from published import Samples, held_out, percent, show

import nuosc_dnn as nd

EDGES = (0.5, 1, 2, 3, 6)


def main(samples: Samples) -> None:
    rows = {}
    for generator, events in held_out(samples).items():
        muons = events[events.neutrino == 14]
        for neutrons in ("none", "energy"):
            detector = nd.Detector.paper(neutrons)
            errors = nd.load_model("paper", detector=detector)(nd.observe(muons, detector)).energy / muons.energy - 1
            ranges = ((muons.energy >= low) & (muons.energy < high) for low, high in pairwise(EDGES))
            rows[f"{generator}, neutrons: {neutrons}"] = [
                percent((errors * muons.weight)[each].sum() / muons.weight[each].sum()) for each in ranges
            ]
    show("Mean of E_reco/E_true − 1 for νμ [%]", [f"{low}–{high} GeV" for low, high in pairwise(EDGES)], rows)


if __name__ == "__main__":
    typer.run(main)
