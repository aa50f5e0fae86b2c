"""NuWro's response fitted to other models' data: python validation/mock_studies.py TDR.glb EVENTS_FOLDER PLOT.png"""

from pathlib import Path

import numpy as np
import typer
from matplotlib.figure import Figure
from published import GENIE, WIDE, Samples, Tdr, show

import nuosc_dnn as nd
from nuosc_dnn.oscillation.parameters import display_factor
from nuosc_dnn.plots.style import save, style
from nuosc_dnn.workflows.mock_data import SHIFTED, MockData

RESPONSES = ("calorimetric", "paper_matrix", "best_unclassed", "calorimetric_classes", "best")
HEADER = ("δCP", "θ23", "Δm²31", "χ²")
_FORMATS = ("{:.1f}°", "{:.2f}°", "{:.3f}")


def worst(result: MockData) -> list[str]:
    assert all(result.valid)
    cells = (
        f"{np.abs(result.shift_sigma[name]).max():.2f}σ "
        f"({form.format(display_factor(name) * np.abs(result.shift[name]).max())})"
        for name, form in zip(SHIFTED, _FORMATS, strict=True)
    )
    return [*cells, f"{result.chi2.max():.0f}"]


def main(tdr: Tdr, samples: Samples, plot: Path) -> None:
    plain, wide = nd.load_experiment(tdr), samples / WIDE
    guarded = plain.with_systematic("energy_scale", 0.02).with_systematic("resolution", 0.2)
    studies = {
        "GENIE data": {"data": samples / GENIE},
        "20% of the proton energy moved to neutrons": {"proton_energy_moved": 0.2},
    }
    results = {}
    for title, options in studies.items():
        results[title] = {name: nd.mock_data(plain, name, events=wide, **options) for name in RESPONSES}
        others = {
            "best, without class systematics": nd.mock_data(
                plain, "best", events=wide, class_systematics=False, **options
            ),
            "best, with 2% energy scale and 20% resolution": nd.mock_data(guarded, "best", events=wide, **options),
        }
        show(f"{title}: largest shifts", HEADER, {x: worst(each) for x, each in (results[title] | others).items()})
    # One of the two files was trained on, so a tenth of the events is left: about as many as GENIE has for tests.
    other = nd.read_events([samples / "nuwro_numu_fhc_b.root", samples / "nuwro_numubar_train.root"])
    other = other[nd.load_model("best").unseen(other)]
    control = {name: worst(nd.mock_data(plain, name, other, events=wide)) for name in ("calorimetric", "best")}
    show(f"Control: {len(other):,} other NuWro events", HEADER, control)

    def draw(figure: Figure) -> None:
        for ax, (title, found) in zip(figure.subplots(1, 2, sharey=True), results.items(), strict=True):
            nd.plots.mock_data({name: found[name] for name in ("calorimetric", "calorimetric_classes", "best")}, ax)
            ax.set_title(title)
            ax.label_outer()

    with style():
        save(draw, plot, size=(10, 4))


if __name__ == "__main__":
    typer.run(main)
