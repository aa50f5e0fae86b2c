"""The rule for backgrounds against real neutral currents: python validation/background_rule.py TDR.glb EVENTS_FOLDER

A neutral-current event passes for νe if its leading π0 is taken for an electron, and for νμ if its leading π± is taken
for a muon. The classes of such events replace the rule's shares for the TDR's neutral-current channels.
"""

from dataclasses import replace
from pathlib import Path

import awkward as ak
import numpy as np
import typer
from nuosc_dnn.experiment.rewriting import CLASS_MARK, map_channels
from published import COLUMNS, WIDE, Samples, Tdr, gains, percent, show

import nuosc_dnn as nd
from globes_bridge.model import Channel
from nuosc_dnn.experiment.rates import Spectra
from nuosc_dnn.response.classes import class_labels, class_names
from nuosc_responses.dnn import RESOLUTION, SIGN

CUTS = (RESOLUTION, SIGN)
CLASSES = class_names(CUTS)
BOUNDARIES = (1.0, 2.0, 4.0)  # of reconstructed energy, between which the shares are taken as constant
MISTAKES = {"app": (111, 11), "dis": (211, 13)}  # by the TDR's name for the sample


def mistaken(events: nd.Events, meson: int, lepton: int) -> nd.Events:
    particles = events.particles
    square = (particles.px**2 + particles.py**2 + particles.pz**2) * (abs(particles.pdg) == meson)
    is_leading = (square > 0) & (square == ak.max(square, axis=1, keepdims=True, mask_identity=False))
    renamed = ak.with_field(particles, ak.where(is_leading, lepton, particles.pdg), "pdg")
    return replace(events, particles=renamed)[ak.any(is_leading, axis=1).to_numpy()]


def simulated_shares(baseline: nd.Experiment, path: Path, meson: int, lepton: int) -> np.ndarray:
    """As [class, reconstructed bin], with the events weighted from their 1/E² spectrum to the beam's."""
    events, (detector,) = mistaken(nd.read_events(path), meson, lepton), baseline.detectors
    weight = detector.channels[0].flux.at(events.energy)[0, 1] * np.maximum(events.energy, 0.4) ** 2
    seen = nd.observe(events, nd.Detector())
    estimate = nd.load_model("best")(seen)
    counts = np.zeros((len(CLASSES), len(BOUNDARIES) + 1))
    where = class_labels(CUTS, seen, estimate), np.digitize(estimate.energy, BOUNDARIES)
    np.add.at(counts, where, weight * (estimate.energy > 0.5))
    return (counts / counts.sum(axis=0))[:, np.digitize(detector.bin_centers, BOUNDARIES)]


def divided(baseline: nd.Experiment, swapped: nd.Experiment, shares: dict[str, np.ndarray]) -> nd.Experiment:
    originals = {channel.name: channel for channel in baseline.detectors[0].channels}

    def change(channel: Channel) -> Channel:
        name, event_class = channel.name.split(CLASS_MARK)
        if not name.endswith("NC"):
            return channel
        share = shares[name.split("_")[1]][CLASSES.index(event_class)]
        return replace(channel, post_efficiency=share * originals[name].post_efficiency)

    return map_channels(swapped, change)


def neutral_currents(experiment: nd.Experiment, rule: str) -> np.ndarray:
    """The share of the rule's neutral currents in each class."""
    (detector,) = experiment.detectors
    spectra = Spectra(detector, experiment.truth)
    counts = np.array(
        [
            spectra.total(x for x in each.background if "NC" in x.channel.name)[slice(*each.window)].sum()
            for each in detector.rules
            if each.name.startswith(rule + CLASS_MARK)
        ]
    )
    return counts / counts.sum()


def main(tdr: Tdr, samples: Samples) -> None:
    baseline = nd.load_experiment(tdr)
    ruled = replace(baseline.with_response(nd.response("best", events=samples / WIDE)), origin=None)
    shares = {x: simulated_shares(baseline, samples / "nuwro_nc_numu.root", *codes) for x, codes in MISTAKES.items()}
    both = {"the rule": ruled, "simulated": divided(baseline, ruled, shares)}
    rows = {
        f"{rule}, {name}": [f"{100 * x:.0f}" for x in neutral_currents(each, rule).reshape(3, 4).sum(axis=1)]
        for rule in ("nue_app", "numu_dis")
        for name, each in both.items()
    }
    show("Neutral currents in each resolution class [%]", ("sharp", "middle", "wide"), rows)
    found = gains(baseline, both)
    show("Gain of best [%]", list(COLUMNS), {name: [percent(x.gain) for x in row] for name, row in found.items()})


if __name__ == "__main__":
    typer.run(main)
