"""What a penalty on the dependence on the generator buys, and what it costs in sharpness.

python validation/generator_dependence.py EVENTS_FOLDER MODELS_FOLDER docs/generator_dependence.png

MODELS_FOLDER holds, at any depth, the variants of `best` that scripts/train_models.py makes with --generator-penalty,
with and without --without. Each model's card says which it is.
"""

from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import typer
from matplotlib.figure import Figure
from published import Samples, held_out, show

import nuosc_dnn as nd
from nuosc_dnn.plots.style import BASELINE, COLOURS, save

EDGES = (0.75, 1.5, 2.5, 4, 6)
SPECIES = (12, -12, 14, -14)
KNOWN, UNSEEN = "trained on all three generators", "each generator left out in turn"

Point = tuple[float, float]  # the half-width and the offset, in %


def scales(events: nd.Events, energy: np.ndarray) -> np.ndarray:
    """The mean of ln(E_reco/E_true) for each species and range of true energy. Far tails are clipped."""
    residual, ranges = (
        np.log(np.maximum(energy, 1e-3) / events.energy).clip(-0.7, 0.7),
        np.digitize(events.energy, EDGES),
    )
    cells = ((events.neutrino == code) & (ranges == place) for code in SPECIES for place in range(1, len(EDGES)))
    return np.array([residual[cell].mean() for cell in cells])


def measure(generators: dict[str, nd.Events], energies: dict[str, np.ndarray]) -> tuple[float, dict[str, float]]:
    """The mean 68% half-width, and how far each generator's energy scale lies from the mean of the other two."""
    ends = [np.quantile(energies[name] / events.energy, [0.16, 0.84]) for name, events in generators.items()]
    own = {name: scales(events, energies[name]) for name, events in generators.items()}
    others = {name: (sum(own.values()) - scale) / (len(own) - 1) for name, scale in own.items()}
    return 50 * np.diff(ends).mean(), {name: 100 * np.sqrt(np.mean((own[name] - others[name]) ** 2)) for name in own}


def draw(curves: dict[str, dict[float, Point]], calorimetry: Point, figure: Figure) -> None:
    ax = figure.subplots()
    for (name, points), colour in zip(curves.items(), COLOURS, strict=False):
        ax.plot(*np.transpose(list(points.values())), "o-", color=colour, label=f"best, {name}")
        for penalty, point in points.items():
            ax.annotate(
                f"{penalty:g}",
                point,
                (0, 8) if name == UNSEEN else (-10, -14),
                textcoords="offset points",
                color=colour,
                ha="center",
            )
    ax.plot(*calorimetry, "s", color=BASELINE, label="calorimetry")
    ax.set(xlabel="68% half-width of the energy [%]", ylabel="offset of a generator's energy scale [%]", ylim=(0, 3.5))
    ax.margins(x=0.1)
    ax.legend(loc="lower right", title="Numbers are the penalty.")


def main(samples: Samples, models: Path, plot: Path) -> None:
    generators = {name: x[(x.energy > EDGES[0]) & (x.energy < EDGES[-1])] for name, x in held_out(samples).items()}
    seen = {name: nd.observe(events) for name, events in generators.items()}
    width, offsets = measure(generators, {name: each.visible_energy for name, each in seen.items()})
    rows = {"calorimetry": (width, offsets)}
    by_variant: dict[tuple[float, str], tuple[list[float], dict[str, float]]] = defaultdict(lambda: ([], {}))
    for model in map(nd.load_model, sorted(models.rglob("*.safetensors"))):
        files = " ".join(model.card.provenance.inputs)
        left_out = [name for name in generators if name.lower() not in files]
        width, offsets = measure(generators, {name: model(each).energy for name, each in seen.items()})
        widths, own = by_variant[model.card.provenance.settings["generator_penalty"], UNSEEN if left_out else KNOWN]
        widths.append(width)
        own |= {name: offsets[name] for name in left_out or generators}

    def point(width: float, offsets: dict[str, float]) -> Point:
        return width, np.sqrt(np.mean([offsets[name] ** 2 for name in generators]))

    curves: dict[str, dict[float, Point]] = {KNOWN: {}, UNSEEN: {}}
    for (penalty, kind), (widths, offsets) in sorted(by_variant.items()):
        rows[f"penalty {penalty:g}, {kind}"] = np.mean(widths), offsets
        curves[kind][penalty] = point(np.mean(widths), offsets)
    cells = {
        key: [f"{x:.1f}" for x in (width, *map(offsets.get, generators))] for key, (width, offsets) in rows.items()
    }
    show("The 68% half-width, and each generator's offset [%]", ["half-width", *generators], cells)
    save(partial(draw, curves, point(*rows["calorimetry"])), plot)


if __name__ == "__main__":
    typer.run(main)
