"""The null test, finer sampling and training seeds: python validation/gain_proofs.py TDR.glb EVENTS_FOLDER [MODEL...]

The models are `best` with other seeds, from scripts/train_models.py --only 'best-beam-none*' --seed N --output DIR.
"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from nuosc_dnn.experiment.rewriting import with_doubled_sampling
from published import COLUMNS, WIDE, Samples, Tdr, gains, percent, show, without_rival

import nuosc_dnn as nd


def null_test(baseline: nd.Experiment, wide: Path) -> None:
    rows = {}
    for title, events in {"shipped, 25,000 a species": None, "wide, 160,000 a species": wide}.items():
        names = ("random_classes", "best_unclassed")
        found = gains(baseline, {x: without_rival(nd.response(x, events=events)) for x in names})
        pairs = list(zip(*found.values(), strict=True))
        rows[title] = [percent(a.gain - b.gain) for a, b in pairs]
        rows[f"{title}, bias left in"] = [percent(a.gain + a.noise_bias - b.gain - b.noise_bias) for a, b in pairs]
    show("random_classes − best_unclassed [points]", list(COLUMNS), rows)


def finer_sampling(baseline: nd.Experiment, wide: Path) -> None:
    responses = {name: without_rival(nd.response(name, events=wide)) for name in ("calorimetric", "paper", "best")}
    responses["perfect"] = nd.response("perfect")
    finer = with_doubled_sampling(baseline)
    before = gains(baseline, responses)
    # Without an origin no noise bias is taken out, so it is put back into the coarse gains.
    swapped = {name: replace(finer.with_response(each), origin=None) for name, each in responses.items()}
    kept, both = gains(baseline, swapped), gains(finer, swapped)
    rows = {
        name: [
            " / ".join(percent(new.gain - old.gain - old.noise_bias) for new in news) + f" ({100 * old.gain_error:.1f})"
            for old, *news in zip(before[name], kept[name], both[name], strict=True)
        ]
        for name in responses
    }
    show("Doubled sampling: the response alone / the baseline too (gain_error) [points]", list(COLUMNS), rows)


def main(tdr: Tdr, samples: Samples, models: Annotated[list[Path] | None, typer.Argument()] = None) -> None:
    baseline, wide = nd.load_experiment(tdr), samples / WIDE
    null_test(baseline, wide)
    finer_sampling(baseline, wide)
    if models:
        found = gains(
            baseline, {str(x): without_rival(nd.response("dnn", events=wide, model=x)) for x in ["best", *models]}
        )
        show("Training seeds [%]", list(COLUMNS), {x: [percent(y.gain) for y in row] for x, row in found.items()})


if __name__ == "__main__":
    typer.run(main)
