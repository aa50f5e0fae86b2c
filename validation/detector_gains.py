"""Gains in both detectors, with the response known: python validation/detector_gains.py TDR.glb EVENTS_FOLDER"""

import typer
from published import WIDE, Samples, Tdr, percent, show

import nuosc_dnn as nd

# Each column's change to the default truth, and its figure.
COLUMNS = {
    "CPV, δ = −90°": ({}, "cp_violation"),
    "θ23 = 40° from maximal": ({"theta23": "40deg"}, "non_maximal"),
    "θ23 = 49.6° from maximal": ({}, "non_maximal"),
    "σ(δCP)": ({}, "delta_cp"),
    "σ(Δm²31)": ({}, "dm31"),
}
# Each baseline, and the responses that are set against it. None is the TDR's own response.
PAIRS = {
    None: ("calorimetric", "paper", "best"),
    "calorimetric": ("paper", "best"),
    "calorimetric_classes": ("best",),
}


def main(tdr: Tdr, samples: Samples) -> None:
    experiment, events = nd.load_experiment(tdr), nd.read_events(samples / WIDE)
    for detector in (nd.Detector.realistic(), nd.Detector.paper()):
        names = ("calorimetric", "calorimetric_classes", "paper", "best")
        responses, rows = {name: nd.response(name, events=events, detector=detector) for name in names}, {}
        for baseline, others in PAIRS.items():
            for truth, figure in COLUMNS.values():
                chosen = {name: responses[name] for name in others}
                found = nd.compare(
                    experiment.with_truth(truth), chosen, baseline=responses.get(baseline), figures=[figure]
                )
                for name in others:
                    gain = found.gains[name][figure].gain_without_class_systematics
                    rows.setdefault(f"{name} over {baseline or 'the TDR'}", []).append(percent(gain))
        show(f"Gains in the {detector.name} detector [%]", list(COLUMNS), rows)


if __name__ == "__main__":
    typer.run(main)
