"""Rebuild the shipped models: python scripts/train_models.py EVENTS_FOLDER

The folder holds the NuWro and GENIE samples that docs/networks.md lists. Those that serve for matrices and for
evaluation (_wide, fhc_b) are never opened.
"""

from itertools import product
from pathlib import Path
from typing import Annotated

import typer

from nuosc_dnn.core.progress import log, show_progress
from nuosc_dnn.detector.detector import NEUTRON_SCENARIOS, Detector
from nuosc_dnn.reco.model import SHIPPED, Model, shipped_name
from nuosc_dnn.reco.training import train


def build(folder: Path, method: str, neutrons: str, atmospheric: bool, seed: int) -> Model:
    broad, beam = folder / "nuwro_*_train.root", folder / "nuwro_numu_fhc_a.root"
    setting = Detector.paper(neutrons), atmospheric, seed
    if method == "best":
        genie = [folder / "genie_numu_fhc.root", folder / "genie_numubar_rhc.root"]
        epochs = 25
        return train([broad, beam], method, *setting, epochs=epochs, other_generators=[genie])
    if atmospheric:
        return train(broad, method, *setting, epochs=20)
    return train([broad, beam], method, *setting, epochs=20, spectrum=beam)


def main(
    folder: Path,
    only: Annotated[str, typer.Option(help="Build the models whose file names match, such as 'best-beam-*'.")] = "*",
    output: Annotated[Path, typer.Option(help="The folder whose models are replaced.")] = SHIPPED,
    seed: int = 0,
) -> None:
    show_progress()
    for neutrons, atmospheric, method in product(NEUTRON_SCENARIOS, (False, True), ("paper", "best")):
        if (path := output / shipped_name(method, neutrons, atmospheric)).match(only):
            log.info("%s", path.name)
            model = build(folder, method, neutrons, atmospheric, seed)
            model.save(path, overwrite=True)
            print(model.card)


if __name__ == "__main__":
    typer.run(main)
