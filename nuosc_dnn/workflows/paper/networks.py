"""The paper's six networks: three neutron scenarios, for beam and for atmospheric events."""

import shutil
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

from nuosc_dnn.detector.detector import NEUTRON_SCENARIOS, Detector
from nuosc_dnn.events.source import Source
from nuosc_dnn.reco.model import Model, load_model, shipped_name
from nuosc_dnn.reco.training import train
from nuosc_dnn.workflows.paper.samples import HELD_OUT, EventSample, Samples, as_dune_beam
from nuosc_dnn.workflows.paper.stages import StagedFolder, key

Setting = tuple[str, bool]  # the neutron scenario, and whether the events are atmospheric
Networks = dict[Setting, Model]

FILES: dict[Setting, str] = {
    (neutrons, atmospheric): shipped_name("paper", Detector.paper(neutrons), atmospheric)
    for atmospheric, neutrons in product((False, True), NEUTRON_SCENARIOS)
}


def shipped_networks() -> Networks:
    return {setting: load_model("paper", Detector.paper(setting[0]), setting[1]) for setting in FILES}


def training_events(samples: Samples, atmospheric: bool) -> EventSample:
    """The events to train on. Atmospheric neutrinos have no peak in energy, so a broad sample suits them."""
    return (atmospheric and samples.training("broad")) or samples.training()


def beam_events(samples: Samples) -> EventSample:
    """The events whose spectrum the beam networks are trained for. The sample is empty if no file is a beam."""
    return samples.training("beam", samples.species) or samples.test("beam", samples.species)


def _trained(samples: Samples, setting: Setting, epochs: int | None, seed: int) -> Model:
    neutrons, atmospheric = setting
    events = training_events(samples, atmospheric)
    spectrum: Source | None = None if atmospheric else beam_events(samples) or as_dune_beam(events)
    model = train(events, "paper", Detector.paper(neutrons), atmospheric, seed, epochs=epochs, spectrum=spectrum)
    # The card tells later evaluations which events of a split file the network was not trained on.
    held_out = model.card.held_out | dict.fromkeys(events.cut.split, HELD_OUT)
    return replace(model, card=model.card.model_copy(update={"held_out": held_out}))


def _supply(
    samples: Samples, folder: StagedFolder, setting: Setting, epochs: int | None, seed: int, scratch: Path
) -> None:
    """Put one network into ``scratch``, and train it unless that was done before.

    It is kept under a hash of its own inputs alone, so that a run with other test events or experiments can use it
    again.
    """
    name, atmospheric = FILES[setting], setting[1]
    used = [training_events(samples, atmospheric), *([] if atmospheric else [beam_events(samples)])]
    inputs = [([file.sha256 for file in sample.files], sample.cut) for sample in used]

    def make(place: Path) -> None:
        _trained(samples, setting, epochs, seed).save(place / name)

    shutil.copyfile(folder.stage([name], make, key(name, inputs, epochs, seed)) / name, scratch / name)


def trained_networks(samples: Samples, folder: StagedFolder, epochs: int | None, seed: int) -> Networks:
    networks = {}
    for number, (setting, name) in enumerate(FILES.items(), start=1):
        title = f"Network {number} of {len(FILES)}: {Path(name).stem}"
        kept = folder.produce(title, [name], partial(_supply, samples, folder, setting, epochs, seed))
        networks[setting] = load_model(kept / name)
    return networks
