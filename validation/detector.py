"""The sections on the realistic detector: how close it is to DUNE's, and what each of its effects costs."""

from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import awkward as ak
import numpy as np
import uproot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import nuosc_dnn as nd
from nuosc_dnn.detector.effects import EFFECTS
from nuosc_dnn.detector.species import kind_and_mass
from nuosc_dnn.plots.labels import footnote, notation
from nuosc_dnn.plots.style import BASELINE, COLOURS
from validation.gains import cell, titles
from validation.inputs import WIDE, Inputs
from validation.page import Parts, Picture, ranges, table

EDGES = (0.75, 1.25, 2, 3, 4, 6)
SPECIES = {12: "νe", -12: "ν̄e", 14: "νμ", -14: "ν̄μ"}
# The 68% half-widths of E_reco/E_true in the TDR's migration matrices (arXiv:2103.04797), in %.
TDR_WIDTHS = {
    12: (19.2, 15.5, 12.7, 11.2, 10.2),
    -12: (17.0, 14.0, 10.9, 8.9, 7.6),
    14: (19.3, 18.0, 17.1, 17.3, 17.8),
    -14: (16.0, 16.5, 14.9, 15.7, 17.8),
}
# The 16%, 50% and 84% quantiles in the twelve far-detector CAFs of DUNE/MaCh3_DUNE.
CAF_QUANTILES = {
    "protons": (0.47, 0.64, 0.81),
    "neutrons": (0.17, 0.28, 0.49),
    "π⁺": (0.53, 0.75, 1.12),
    "π⁻": (0.55, 0.79, 1.14),
    "π⁰": (1.04, 1.19, 1.66),
    "contained μ": (0.95, 1.01, 1.06),
    "exiting μ": (0.81, 0.99, 1.21),
    "electrons": (0.78, 1.00, 1.09),
    "νe": (0.90, 1.01, 1.13),
    "ν̄e": (0.90, 0.99, 1.09),
    "score of νe": (0.04, 0.22, 0.55),
    "score of ν̄e": (0.37, 0.68, 0.94),
}
# The shares of events in the same CAFs, in %. There, "no proton" is the verdict of DUNE's classifier.
CAF_SHARES = {
    "νμ with a contained muon": 46,
    "ν̄μ with a contained muon": 33,
    "ν with no proton": 26,
    "ν̄ with no proton": 54,
}
# Each hadron's PDG code, and the CAFs' column of its true energy.
HADRONS = {
    "protons": (2212, "eP"),
    "neutrons": (2112, "eN"),
    "π⁺": (211, "ePip"),
    "π⁻": (-211, "ePim"),
    "π⁰": (111, "ePi0"),
}
Curve = tuple[np.ndarray, np.ndarray]


def read_cafs(files: Path) -> dict[str, np.ndarray]:
    """The CAFs' fiducial charged-current νe and νμ events."""
    names = ["Ev", "nuPDG", "cvnisantineutrino", *(name for _, name in HADRONS.values())]
    fiducial = "(abs(vtx_x) < 310) & (abs(vtx_y) < 550) & (vtx_z > 50) & (vtx_z < 1244)"
    cut = f"(isCC == 1) & (abs(nuPDG) < 16) & {fiducial}"
    return uproot.concatenate(f"{files}:caf", names, cut, library="np")


def weights_towards(values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Weights that give our events the CAFs' distribution of a quantity, in ten bins."""
    edges = np.quantile(wanted, np.linspace(0, 1, 11)[1:-1])
    bins = np.digitize(values, edges)
    return 1 / np.bincount(bins)[bins]


def quantiles(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.quantile(values, [0.16, 0.5, 0.84], weights=weights, method="inverted_cdf")


def deposits(events: nd.Events, cafs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The charge of all particles of one kind in an event, over their kinetic energy."""
    found, quiet = {}, nd.Detector.realistic().with_value("stray_charge.noise", 0)
    for name, (code, column) in HADRONS.items():
        own, mass = events.particles[events.particles.pdg == code], kind_and_mass(code)[1]
        kinetic = ak.sum(np.sqrt(own.px**2 + own.py**2 + own.pz**2 + mass**2) - mass, axis=1).to_numpy()
        charge, kept = nd.observe(replace(events, particles=own), quiet).hadronic_charge, kinetic > 0.05
        weights = weights_towards(kinetic[kept], cafs[column][cafs[column] > 0.05])
        found[name] = quantiles(charge[kept] / kinetic[kept], weights)
    return found


def roc_curve(score: np.ndarray, neutrino: np.ndarray, weights: np.ndarray) -> Curve:
    """The shares of νe and of ν̄e above each value of the score."""
    order = np.argsort(-score)
    passed = (np.cumsum((weights * (neutrino == code))[order]) for code in (12, -12))
    return tuple(np.append(0, each / each[-1]) for each in passed)


def leptons_and_score(events: nd.Events, cafs: dict[str, np.ndarray]) -> tuple[dict, list[float], Curve]:
    """The other rows of ``CAF_QUANTILES``, the shares of ``CAF_SHARES``, and how well the score tells νe from ν̄e."""
    events = events[(events.energy > 0.5) & (events.energy < 6)]
    weights = np.zeros(len(events))
    for code in SPECIES:
        wanted = cafs["Ev"][(cafs["nuPDG"] == code) & (cafs["Ev"] > 0.5) & (cafs["Ev"] < 6)]
        weights[events.neutrino == code] = weights_towards(events.energy[events.neutrino == code], wanted)
    seen, lepton, is_muon = nd.observe(events), events.particles[:, 0], np.abs(events.neutrino) == 14
    true_energy = np.sqrt((lepton.px**2 + lepton.py**2 + lepton.pz**2).to_numpy() + is_muon * kind_and_mass(13)[1] ** 2)
    score, is_numu = nd.load_model("best")(seen).antineutrino_score, events.neutrino == 14
    rows = {
        "contained μ": (seen.lepton.energy / true_energy, is_numu & seen.is_contained),
        "exiting μ": (seen.lepton.energy / true_energy, is_numu & ~seen.is_contained),
        "electrons": (seen.lepton.energy / true_energy, ~is_muon),
    }
    for code in (12, -12):
        rows[SPECIES[code]] = seen.visible_energy / events.energy, events.neutrino == code
        rows[f"score of {SPECIES[code]}"] = score, events.neutrino == code
    no_proton = seen.protons.count == 0
    shares = [np.average(seen.is_contained, weights=weights * (events.neutrino == code)) for code in (14, -14)]
    shares += [np.average(no_proton, weights=weights * (sign * events.neutrino > 0)) for sign in (1, -1)]
    found = {name: quantiles(values[kept], weights[kept]) for name, (values, kept) in rows.items()}
    return found, shares, roc_curve(score, events.neutrino, weights)


def area(curve: Curve) -> float:
    return np.trapezoid(curve[1], curve[0])


def draw_widths(ax: Axes, widths: dict[int, np.ndarray], codes: tuple[int, int]) -> None:
    centres = np.mean(list(pairwise(EDGES)), axis=1)
    for code, colour in zip(codes, COLOURS, strict=False):
        ax.plot(centres, TDR_WIDTHS[code], "s", color=colour, mfc="white", label=notation(f"{SPECIES[code]}, TDR"))
        ax.plot(centres, widths[code], "-", color=colour, label=notation(f"{SPECIES[code]}, here"))
    ax.set(xlabel="True energy [GeV]", ylabel="68% half-width [%]", title="Calorimetry", ylim=(0, 24))
    ax.legend(ncols=2, loc="lower center")


def draw(widths: dict, found: dict[str, dict], curves: dict[str, Curve], figure: Figure) -> None:
    axes = figure.subplot_mosaic([["electron", "quantiles"], ["muon", "quantiles"], ["roc", "quantiles"]])
    draw_widths(axes["electron"], widths, (12, -12))
    draw_widths(axes["muon"], widths, (14, -14))
    colours, places = dict(zip(curves, (BASELINE, *COLOURS), strict=False)), np.arange(len(CAF_QUANTILES))
    for number, (name, rows) in enumerate(found.items()):
        low, median, high = np.array([rows[row] for row in CAF_QUANTILES]).T
        heights, look = places + 0.18 * (number - 1.5), {"color": colours[name], "label": name}
        axes["quantiles"].errorbar(median, heights, xerr=[median - low, high - median], fmt="o", ms=5, **look)
        axes["roc"].plot(*curves[name], "-", **look)
    axes["quantiles"].set_yticks(places, list(map(notation, CAF_QUANTILES)))
    axes["quantiles"].set(ylim=(len(places) - 0.5, -0.5), title="Median and central 68%")
    axes["quantiles"].set_xlabel("Measured / true energy, or antineutrino score")
    axes["quantiles"].legend(loc="lower right")
    axes["roc"].set(xlabel=notation("Share of νe taken for ν̄e"), ylabel=notation("Share of ν̄e found"))
    axes["roc"].set(xlim=(0, 1), ylim=(0, 1), title="Antineutrino score")
    axes["roc"].legend(loc="lower right")
    footnote(figure, "Realistic detector simulation, against the DUNE TDR's matrices and DUNE's full simulation (CAFs)")


def against_dune(inputs: Inputs) -> Parts:
    cafs, generators = read_cafs(inputs.path("events/dune-caf/*.root")), inputs.held_out()
    nuwro = generators["NuWro"]
    widths = {
        x: 100 * nd.evaluate(nuwro[nuwro.neutrino == x], "calorimetric", bins=EDGES).half_width_68 for x in SPECIES
    }
    dune, in_range = "DUNE's CAFs", (cafs["Ev"] > 0.5) & (cafs["Ev"] < 6)
    found, curves = {dune: CAF_QUANTILES}, {dune: roc_curve(cafs["cvnisantineutrino"], cafs["nuPDG"], in_range)}
    rows = {dune: [*map(str, CAF_SHARES.values()), f"{100 * area(curves[dune]):.1f}"]}
    for name, events in generators.items():
        leptons, shares, curves[name] = leptons_and_score(events, cafs)
        found[name] = deposits(events, cafs) | leptons
        rows[name] = [*(f"{100 * share:.0f}" for share in shares), f"{100 * area(curves[name]):.1f}"]
    yield (
        "[The detector was tuned](detector.md#how-close-it-is-to-dunes) to the TDR's matrices, and to DUNE's fully "
        "simulated events (CAFs) in the repository DUNE/MaCh3_DUNE. The widths in the plot are for NuWro. For all "
        "else, each generator's events are weighted to the CAFs' energies. The hadrons' rows show their charge over "
        "their kinetic energy, and the antineutrino score is that of `best`."
    )
    description = "Calorimetry's widths beside the TDR's, and particle responses and the score beside the CAFs'"
    yield Picture("detector", description, partial(draw, widths, found, curves), (11, 9.5))
    furthest = max(np.abs(widths[code] - TDR_WIDTHS[code]).max() for code in SPECIES)
    hadrons = max(np.abs(found["NuWro"][name] - CAF_QUANTILES[name]).max() for name in HADRONS)
    yield (
        f"At {ranges((EDGES[0], EDGES[-1]))[0]} GeV, calorimetry's half-widths lie within {furthest:.1f} points of the "
        f"TDR's. On NuWro, the quantiles of the hadrons' charge lie within {hadrons:.2f} of the CAFs'."
    )
    yield table("Shares of events, and the area under the score's curve [%]", ["", *CAF_SHARES, "Area"], rows)


def cost_of_effects(inputs: Inputs) -> Parts:
    networks, tdr = inputs.networks("effects/**/*.safetensors"), inputs.tdr()
    events, figures, peak, rows = nd.read_events(inputs.path(WIDE)), ["cp_violation", "non_maximal"], (2, 3), {}
    is_near_peak = (events.energy > peak[0]) & (events.energy < peak[1])
    for network in networks:
        detector = network.card.detector
        widths = [
            nd.evaluate(events[is_near_peak & (events.neutrino == code)], each, detector, bins=peak).half_width_68[0]
            for each in ("calorimetric", network)
            for code in (12, 14)
        ]
        # Without its simulation a response has no rival, which spares the fits of calorimetry.
        best = replace(nd.response("dnn", model=network, events=events), simulation=None)
        gains = nd.compare(tdr, {"best": best}, figures=figures, known_response=True).gains["best"]
        switched_off = ", ".join(f"`{name}`" for name in EFFECTS if name not in detector.effects) or "Nothing"
        rows[switched_off] = [*(f"{100 * width:.1f}" for width in widths), *map(cell, gains.values())]
    card = networks[0].card
    yield (
        "Each row switches one [effect](detector.md#the-realistic-detector) off, and has a `best` that was trained "
        f"for that detector, for {len(card.training_loss)} epochs with a generator penalty of "
        f"{card.provenance.settings['generator_penalty']:g}. The half-widths are for NuWro at {ranges(peak)[0]} GeV. "
        "The gains are those of `best` over the TDR, with the response known. Their errors leave out the scatter "
        "between trainings. Calorimetry keeps its calibration in every row, so it can widen when an effect is removed."
    )
    header = [f"{estimator}, {species}" for estimator in ("Calorimetry", "`best`") for species in ("νe", "νμ")]
    yield table("68% half-widths and exposure gains [%]", ["Switched off", *header, *titles(figures)], rows)
