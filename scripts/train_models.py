"""Rebuild the shipped models: python scripts/train_models.py EVENTS_FOLDER

The folder holds the samples that docs/networks.md lists. NuWro trains from its _train files alone, and every other
generator from the first half of each file. With --without, --generator-penalty or --effect-off, and another --output,
the script makes the variants of `best` that the page of results needs.

The `best` models for the paper's detector are left as they are. The script of release 0.1.0 made them.
"""

from itertools import product
from pathlib import Path
from typing import Annotated

import typer

from nuosc_dnn.core.progress import log, show_progress
from nuosc_dnn.detector.detector import NEUTRON_SCENARIOS, Detector
from nuosc_dnn.events.source import Source, open_events
from nuosc_dnn.reco.model import SHIPPED, Model, shipped_name
from nuosc_dnn.reco.store import first_halves
from nuosc_dnn.reco.training import train

GENERATORS = {
    "nuwro": "nuwro_*_train.root",
    "genie": "more-generators/genie_ar23_nu*_wide.root",
    "gibuu": "more-generators/gibuu_nu*_wide.root",
}
BEAM = "nuwro_numu_fhc_a.root"


def train_best(
    generators: dict[str, Source], detector: Detector, atmospheric: bool, seed: int, penalty: float, epochs: int
) -> Model:
    (name, first), *others = generators.items()
    return train(
        first if name == "nuwro" else first_halves(first),
        "best",
        detector,
        atmospheric,
        seed,
        epochs=epochs,
        other_generators=[events for _, events in others],
        generator_penalty=penalty,
    )


def train_paper(folder: Path, detector: Detector, atmospheric: bool, seed: int) -> Model:
    """As in the paper, on NuWro alone, and for the beam on the beam's spectrum."""
    broad, beam = folder / GENERATORS["nuwro"], folder / BEAM
    if atmospheric:
        return train(broad, "paper", detector, atmospheric, seed, epochs=20)
    # The paper's own sample was one of the beam, so such events join in for its detector.
    events = [broad, beam] if detector.is_idealised else [broad]
    return train(events, "paper", detector, atmospheric, seed, epochs=20, spectrum=beam)


def main(
    folder: Path,
    only: Annotated[str, typer.Option(help="Build the models whose file names match, such as 'best-beam-*'.")] = "*",
    output: Annotated[Path, typer.Option(help="The folder whose models are replaced.")] = SHIPPED,
    without: Annotated[str | None, typer.Option(metavar="nuwro|genie|gibuu", help="Leave out of `best`.")] = None,
    generator_penalty: Annotated[float, typer.Option(help="As in nuosc train.")] = 0.0,
    effect_off: Annotated[str | None, typer.Option(help="Switch off this effect of the realistic detector.")] = None,
    epochs: Annotated[int, typer.Option(help="Of `best`.")] = 40,
    seed: int = 0,
) -> None:
    if without not in (None, *GENERATORS):
        raise typer.BadParameter(f"the generators are {', '.join(GENERATORS)}")
    if (without or generator_penalty or effect_off) and output == SHIPPED:
        raise typer.BadParameter("a variant must not replace the shipped models: give --output")
    show_progress()
    generators: dict[str, Source] = {
        name: open_events(folder / files) for name, files in GENERATORS.items() if name != without
    }
    realistic = Detector.realistic().without(effect_off) if effect_off else Detector.realistic()
    models = [("best", realistic), ("paper", realistic), *(("paper", Detector.paper(x)) for x in NEUTRON_SCENARIOS)]
    for (method, detector), atmospheric in product(models, (False, True)):
        if (path := output / shipped_name(method, detector, atmospheric)).match(only):
            log.info("%s", path.name)
            if method == "best":
                model = train_best(generators, detector, atmospheric, seed, generator_penalty, epochs)
            else:
                model = train_paper(folder, detector, atmospheric, seed)
            model.save(path, overwrite=True)
            print(model.card)


if __name__ == "__main__":
    typer.run(main)
