"""Whether the noise of simulated events passes for a gain: python validation/gain_proofs.py TDR.glb EVENTS_FOLDER"""

import typer
from published import WIDE, Samples, Tdr, percent, show, without_rival

import nuosc_dnn as nd

FIGURES = ["cp_violation", "non_maximal", "dm31"]


def main(tdr: Tdr, samples: Samples) -> None:
    experiment, rows = nd.load_experiment(tdr), {}
    pairs = {
        "Nine random classes over none": (nd.response("random_classes"), nd.response("best_unclassed")),
        "best from the shipped events over best from the wide ones": (
            nd.response("best"),
            nd.response("best", events=samples / WIDE),
        ),
    }
    for name, (response, baseline) in pairs.items():
        others = {name: without_rival(response)}
        gains = nd.compare(experiment, others, baseline=without_rival(baseline), figures=FIGURES).gains[name].values()
        rows[name] = [percent(each.gain, each.gain_error) for each in gains]
        rows[f"{name}, known"] = [
            percent(each.gain_without_class_systematics, each.gain_without_class_systematics_error) for each in gains
        ]
    show("Gains that should vanish [%]", FIGURES, rows)


if __name__ == "__main__":
    typer.run(main)
