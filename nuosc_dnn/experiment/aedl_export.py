"""Writing an experiment as AEDL."""

import json
from pathlib import Path

import globes_bridge
from globes_bridge.model import Definition
from nuosc_dnn.core.output import staged_directory
from nuosc_dnn.experiment.export_systematics import plain_detectors
from nuosc_dnn.experiment.model import Experiment

_DROP_IN = """
To use this in your own definition, add the line
    include "{file}"
at its end (with several detectors: at the end of section {number}). It replaces each channel's smearing matrix and
efficiencies, which belong together: the efficiencies keep the selected events at each true energy as they were.
Your fluxes, exposure, rules and systematics stay. The bins and sampling points must be those of {entry}."""


def _header(experiment: Experiment) -> str:
    provenance = experiment.provenance
    return "\n".join(
        [
            f"{experiment.name}, written by nuosc-dnn {provenance.versions['nuosc-dnn']}.",
            *experiment.notes,
            *(f"Input: {name}, SHA-256 {digest}" for name, digest in provenance.inputs.items()),
            *(f"Setting: {name} = {json.dumps(value, default=str)}" for name, value in provenance.settings.items()),
            "AEDL does not hold the true oscillation parameters and the priors; set them in your program.",
        ]
    )


def write_aedl(experiment: Experiment, directory: str | Path, overwrite: bool = False) -> Path:
    """Write a self-contained definition that GLoBES loads, and return the path of its .glb file.

    Unless the rules are cut into event classes, ``drop_in.inc`` beside it has the smearing matrices and their
    efficiencies alone, to include in the definition that the experiment was loaded from.
    """
    header = _header(experiment)
    with staged_directory(directory, overwrite) as scratch:
        entry = globes_bridge.write(Definition(plain_detectors(experiment)), scratch, header).name
        for number, detector in enumerate(() if experiment.parent_rules else experiment.detectors, start=1):
            file = "drop_in.inc" if len(experiment.detectors) == 1 else f"drop_in_{number}.inc"
            advice = _DROP_IN.format(file=file, number=number, entry=entry)
            globes_bridge.write_smearing((), scratch / file, header + advice, detector.channels)
    return Path(directory) / entry
