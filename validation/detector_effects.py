"""What each effect of the realistic detector costs: python validation/detector_effects.py TDR.glb EVENTS_FOLDER MODELS

MODELS holds, at any depth, `best` as scripts/train_models.py makes it with each --effect-off, and with none.
"""

from pathlib import Path

import typer
from published import WIDE, Samples, Tdr, percent, show

import nuosc_dnn as nd
from nuosc_dnn.detector.effects import EFFECTS

FIGURES = ["cp_violation", "non_maximal"]


def main(tdr: Tdr, samples: Samples, models: Path) -> None:
    events, experiment, rows = nd.read_events(samples / WIDE), nd.load_experiment(tdr), {}
    near_peak = [events[(events.neutrino == code) & (events.energy > 2) & (events.energy < 3)] for code in (12, 14)]
    for model in map(nd.load_model, sorted(models.rglob("*.safetensors"))):
        detector = model.card.detector
        widths = [
            f"{100 * nd.evaluate(own, estimator, detector, bins=(2, 3)).half_width_68[0]:.1f}"
            for estimator in ("calorimetric", model)
            for own in near_peak
        ]
        best = nd.response("dnn", model=model, events=events)
        gains = nd.compare(experiment, {"best": best}, figures=FIGURES).gains["best"]
        switched_off = ", ".join(name for name in EFFECTS if name not in detector.effects) or "nothing"
        rows[switched_off] = [*widths, *(percent(gains[name].gain_without_class_systematics) for name in FIGURES)]
    header = [f"{estimator}, {species}" for estimator in ("calorimetry", "best") for species in ("νe", "νμ")]
    show("With one effect off: 68% half-widths at 2–3 GeV, and best's gains over the TDR [%]", header + FIGURES, rows)


if __name__ == "__main__":
    typer.run(main)
