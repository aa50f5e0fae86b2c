"""The gains of every shipped response: python validation/gain_tables.py TDR.glb EVENTS_FOLDER"""

import typer
from published import COLUMNS, WIDE, Samples, Tdr, gains, percent, show

import nuosc_dnn as nd

PLAIN = ("calorimetric", "paper", "paper_matrix", "best_unclassed")
CLASSED = ("calorimetric_classes", "best")


def main(tdr: Tdr, samples: Samples) -> None:
    baseline, events, header = nd.load_experiment(tdr), samples / WIDE, list(COLUMNS)
    responses = {name: nd.response(name, events=events) for name in PLAIN + CLASSED}
    found = gains(baseline, responses | {"perfect": nd.response("perfect")})
    rows = {name: [percent(x.gain, x.gain_error) for x in row] for name, row in found.items()}
    show("Gain over the TDR [%]", header, rows)
    rows = {name: [percent(x.gain_without_class_systematics) for x in found[name]] for name in CLASSED}
    show("Without class systematics", header, rows)
    rows = {
        name: [percent(x.gain_over_calorimetric, x.gain_over_calorimetric_error) for x in found[name]]
        for name in ("paper", "paper_matrix", "best")
    }
    show("Over calorimetry", header, rows)
    keys = ("monte_carlo_error", "sampling_error", "noise_bias")
    show("The parts of best's error", header, {k: [f"{100 * getattr(x, k):.2f}" for x in found["best"]] for k in keys})

    detector = nd.Detector.paper("energy")
    found = gains(baseline, {name: nd.response(name, events=events, detector=detector) for name in responses})
    rows = {name: [percent(x.gain, x.gain_error) for x in row] for name, row in found.items()}
    show("With the neutrons' energies", header, rows)


if __name__ == "__main__":
    typer.run(main)
