"""What each cut gives, and other cuts that were tried: python validation/class_choices.py TDR.glb EVENTS_FOLDER"""

from dataclasses import replace

import numpy as np
import typer
from published import COLUMNS, WIDE, Samples, Tdr, gains, percent, show, without_rival

import nuosc_dnn as nd
from nuosc_responses.dnn import RESOLUTION, SIGN


def cp_odds(seen: nd.Observables, estimate: nd.Estimate) -> np.ndarray:
    """What the fit asks of an event: how much likelier appearance is at δ = −90° than at 0."""
    energies = np.array([estimate.density.quantile(share) for share in (np.arange(9) + 0.5) / 9])
    signs = {False: 1 - estimate.antineutrino_score, True: estimate.antineutrino_score}

    def appearance(delta: float) -> np.ndarray:
        parameters = nd.Parameters(delta_cp=delta)
        return sum(
            share * nd.probabilities(parameters, energies, 1284.9, 2.848, antineutrino=anti)[..., 1, 0].mean(axis=0)
            for anti, share in signs.items()
        )

    return np.log(appearance(-np.pi / 2) / appearance(0))


PAPER = nd.load_model("paper")
ODDS = nd.Cut("odds", cp_odds, (-0.2, 0, 0.15), migration=SIGN.migration)
INELASTICITY = nd.Cut("y", lambda seen, estimate: 1 - seen.lepton.energy / estimate.energy, (0.35,))
CHOICES = {
    "3 resolution": [RESOLUTION],
    "4 sign": [SIGN],
    "3 × 4 (best)": [RESOLUTION, SIGN],
    "3 × 4 × 2 inelasticity": [RESOLUTION, SIGN, INELASTICITY],
    "3 resolution × 4 CP odds": [RESOLUTION, ODDS],
    "5 × 6": [
        replace(RESOLUTION, boundaries=(0.1, 0.15, 0.25, 0.4)),
        replace(SIGN, boundaries=(0.1, 0.25, 0.45, 0.65, 0.8)),
    ],
}


def blurred_paper(seen: nd.Observables) -> np.ndarray:
    """Shows how much a small loss of resolution costs."""
    return PAPER(seen).energy * np.random.default_rng(len(seen)).lognormal(0, 0.03, len(seen))


def main(tdr: Tdr, samples: Samples) -> None:
    baseline = nd.load_experiment(tdr)
    responses = {name: nd.response_from_estimator("best", samples / WIDE, cuts=cuts) for name, cuts in CHOICES.items()}
    responses["paper_matrix, blurred by 3%"] = nd.response_from_estimator(blurred_paper, samples / WIDE)
    found = gains(baseline, {name: without_rival(each) for name, each in responses.items()})
    rows = {
        name: [f"{percent(x.gain)} ({percent(x.gain_without_class_systematics)})" for x in row]
        for name, row in found.items()
    }
    show("Gain [%], and without class systematics", list(COLUMNS), rows)
    print(nd.evaluate(samples / "nuwro_numu_fhc_b.root", blurred_paper, bins=(0.5, 6)))


if __name__ == "__main__":
    typer.run(main)
