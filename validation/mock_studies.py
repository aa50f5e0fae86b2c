"""Fits to a generator that the response has never met: python validation/mock_studies.py TDR.glb EVENTS MODELS PLOT.png

MODELS holds without_nuwro.safetensors and so on, from scripts/train_models.py --only 'best-beam-*' --without NAME.
"""

from pathlib import Path

import numpy as np
import typer
from matplotlib.figure import Figure
from published import GENIE, WIDE, Samples, Tdr, held_out, show

import nuosc_dnn as nd
from nuosc_dnn.plots.style import save, style
from nuosc_dnn.workflows.mock_data import SHIFTED, MockData

SHIPPED = Path(nd.__file__).parent / "data" / "events"
CUTS = {"NuWro": "nuwro_*_sample.root", "GENIE": "genie_ar23_*.root", "GiBUU": "gibuu_*.root"}
HEADER = ("δCP", "θ23", "Δm²31", "χ²")
POINTS = 9


def worst(result: MockData) -> list[str]:
    assert all(result.valid)
    return [*(f"{np.abs(result.shift_sigma[name]).max():.2f}" for name in SHIFTED), f"{result.chi2.max():.0f}"]


def left_out(tdr: nd.Experiment, name: str, data: nd.Events, models: Path) -> dict[str, MockData]:
    """The first of the other two generators is the fit's, and the second sizes its uncertainty."""
    nominal, other = (SHIPPED / files for each, files in CUTS.items() if each != name)
    best = nd.response("dnn", model=models / f"without_{name.lower()}.safetensors", events=nominal)
    calorimetric = nd.response("calorimetric", events=nominal)
    return {
        "calorimetric": nd.mock_data(tdr, calorimetric, data, other_generators=[other], points=POINTS),
        "best": nd.mock_data(tdr, best, data, other_generators=[other], points=POINTS),
        "best, taken as known": nd.mock_data(tdr, best, data, known_response=True, points=POINTS),
    }


def main(tdr: Tdr, samples: Samples, models: Path, plot: Path) -> None:
    experiment, results = nd.load_experiment(tdr), {}
    for name, data in held_out(samples).items():
        results[name] = left_out(experiment, name, data, models)
        show(f"{name} left out: largest shifts [σ]", HEADER, {x: worst(each) for x, each in results[name].items()})

    def draw(figure: Figure) -> None:
        for ax, (name, found) in zip(figure.subplots(1, 3, sharey=True), results.items(), strict=True):
            nd.plots.mock_data(found, ax)
            ax.set_title(f"Data from {name}")
            ax.label_outer()

    with style():
        save(draw, plot, size=(15, 4.2))

    studies = {
        "Another tune of GENIE": {"data": samples / GENIE},
        "20% of the proton energy moved to neutrons": {"proton_energy_moved": 0.2},
        "Other NuWro events": {"data": samples / WIDE},
    }
    for title, options in studies.items():
        rows = {x: worst(nd.mock_data(experiment, x, points=POINTS, **options)) for x in ("calorimetric", "best")}
        show(f"{title}, with the shipped responses", HEADER, rows)


if __name__ == "__main__":
    typer.run(main)
