"""The sections that set our figures beside those of arXiv:2405.15867."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import nuosc_dnn as nd
from nuosc_dnn.workflows.paper.inputs import GAUSSIAN, MATRIX
from validation.gains import cell
from validation.inputs import BEAM, CDR, OTHER_TUNE, TDR, WIDE, Inputs
from validation.page import Parts, percent, ranges, table

# What arXiv:2405.15867 says that its network gains. The range is its abstract's, for all precisions together.
PUBLISHED_GAINS = {"fig5b_sensitivity": "about +10", "fig6_precision": "+10 to +30", "mass_ordering": "less"}
# The figures of which a table is shown, each with its short name and the place of that table among its own.
SHOWN_TABLES = {
    "fig3a_beam": ("Fig. 3a", 0),
    "fig3b_atmospheric": ("Fig. 3b", 2),
    "other_species": ("Other species", 0),
}
EDGES = (0.5, 1, 2, 3, 6)


def claims(inputs: Inputs) -> Parts:
    files = {
        "train": [inputs.path("events/nuwro_*_train.root"), inputs.path("events/nuwro_numu_fhc_a.root")],
        "test": [inputs.path(WIDE), inputs.path(BEAM)],
        "other_generator": inputs.path(OTHER_TUNE),
    }
    with TemporaryDirectory() as folder:
        summary = nd.paper(folder, **files, tdr=inputs.path(TDR), cdr=inputs.path(CDR))
        results = {name: nd.load_result(Path(folder, f"{name}.json")) for name in summary.figures}
    train, test = (sum(x.events for x in summary.event_files if x.role == role) for role in ("training", "test"))
    yield (
        "This is a full run of [`nuosc paper`](paper.md), in the paper's detector. It trains its networks on "
        f"{train:,} NuWro events, and tests them on {test:,} others. Fig. 7 uses GENIE's tune G18_02a. Resolution and "
        "bias are the standard deviation and the mean of E_reco/E_true − 1, and errors are statistical. [The paper's "
        "page](paper.md#where-we-agree-and-where-we-do-not) says what to make of the differences."
    )
    rows = {x.title: [x.claim, x.finding] for name, x in summary.figures.items() if name not in PUBLISHED_GAINS}
    yield table("Reconstruction and spectra", ["Figure", "The paper", "Here"], rows)
    for name, (short_name, place) in SHOWN_TABLES.items():
        shown = results[name].tables()[place]
        yield replace(shown, title=f"{short_name}. {shown.title}")
    rows = {
        panel.title: [claim, cell(gaussian), cell(gaussian, "gain_over_calorimetric"), cell(panel.gains[MATRIX])]
        for name, claim in PUBLISHED_GAINS.items()
        for panel in results[name].panels
        for gaussian in [panel.gains[GAUSSIAN]]
    }
    yield "As in the paper, the response is taken as known, and is approximated by a Gaussian but for the last column."
    header = ["", "The paper", "Over the TDR", "Over calorimetry", "The full matrix, over the TDR"]
    yield table("Exposure gain of the network in Figs. 5b and 6, and for the mass ordering [%]", header, rows)


def bias_on_other_generators(inputs: Inputs) -> Parts:
    rows = {}
    for generator, events in inputs.held_out().items():
        muons = events[events.neutrino == 14]
        bins = [(muons.energy >= low) & (muons.energy < high) for low, high in pairwise(EDGES)]
        for neutrons, words in (("none", ""), ("energy", ", with the neutrons' energies")):
            detector = nd.Detector.paper(neutrons)
            errors = nd.load_model("paper", detector=detector)(nd.observe(muons, detector)).energy / muons.energy - 1
            rows[generator + words] = [percent(np.average(errors[each], weights=muons.weight[each])) for each in bins]
    yield (
        "The shipped `paper` network is trained on NuWro alone. Here it reconstructs νμ of a broad spectrum from each "
        "generator, in the paper's detector. GENIE has [DUNE's tune AR23](networks.md#the-shipped-models)."
    )
    yield table("Bias: mean of E_reco/E_true − 1 [%]", ["True energy [GeV]", *ranges(EDGES)], rows)
