"""The realistic detector beside the DUNE TDR and DUNE's full simulation.

python validation/realistic_detector.py EVENTS_FOLDER docs/detector.png
"""

from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import awkward as ak
import numpy as np
import typer
import uproot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from published import WIDE, Samples, held_out, show

import nuosc_dnn as nd
from nuosc_dnn.detector.species import kind_and_mass
from nuosc_dnn.plots.style import BASELINE, COLOURS, save

EDGES = (0.75, 1.25, 2, 3, 4, 6)
SPECIES = {12: "νe", -12: "ν̄e", 14: "νμ", -14: "ν̄μ"}
# The 68% half-widths of E_reco/E_true in the TDR's migration matrices, in %.
TDR = {
    12: (19.2, 15.5, 12.7, 11.2, 10.2),
    -12: (17.0, 14.0, 10.9, 8.9, 7.6),
    14: (19.3, 18.0, 17.1, 17.3, 17.8),
    -14: (16.0, 16.5, 14.9, 15.7, 17.8),
}
# The 16%, 50% and 84% quantiles in the twelve far-detector CAFs of DUNE/MaCh3_DUNE.
CAF = {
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
HADRONS = {
    "protons": (2212, "eP"),
    "neutrons": (2112, "eN"),
    "π⁺": (211, "ePip"),
    "π⁻": (-211, "ePim"),
    "π⁰": (111, "ePi0"),
}
Curve = tuple[np.ndarray, np.ndarray]


def read_cafs(folder: Path) -> dict[str, np.ndarray]:
    """Their fiducial charged-current νe and νμ events."""
    names = ["Ev", "nuPDG", "cvnisantineutrino", *(name for _, name in HADRONS.values())]
    fiducial = "(abs(vtx_x) < 310) & (abs(vtx_y) < 550) & (vtx_z > 50) & (vtx_z < 1244)"
    cut = f"(isCC == 1) & (abs(nuPDG) < 16) & {fiducial}"
    return uproot.concatenate(f"{folder}/*.root:caf", names, cut, library="np")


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


def separation(curve: Curve) -> list[str]:
    """The area under the curve, and the best mean of the two shares that are told correctly."""
    return [f"{100 * np.trapezoid(curve[1], curve[0]):.1f}", f"{50 * (1 + (curve[1] - curve[0]).max()):.1f}"]


def draw_widths(ax: Axes, widths: dict[int, np.ndarray], codes: tuple[int, int]) -> None:
    centres = np.mean(list(pairwise(EDGES)), axis=1)
    for code, colour in zip(codes, COLOURS, strict=False):
        ax.errorbar(
            centres, TDR[code], 2.5, fmt="s", color=colour, mfc="white", lw=1, label=f"{SPECIES[code]}, TDR ± 2.5"
        )
        ax.plot(centres, widths[code], "-", color=colour, label=f"{SPECIES[code]}, realistic")
    ax.set(xlabel="true energy [GeV]", ylabel="68% half-width [%]", title="Calorimetry", ylim=(0, 24))
    ax.legend(ncols=2, loc="lower center")


def draw(widths: dict, found: dict[str, dict], curves: dict[str, Curve], figure: Figure) -> None:
    axes = figure.subplot_mosaic([["electron", "quantiles"], ["muon", "quantiles"], ["roc", "quantiles"]])
    draw_widths(axes["electron"], widths, (12, -12))
    draw_widths(axes["muon"], widths, (14, -14))
    colours = dict(zip(curves, (BASELINE, *COLOURS), strict=False))
    for place, (name, rows) in enumerate(found.items()):
        low, median, high = np.array([rows[row] for row in CAF]).T
        heights = np.arange(len(CAF)) + 0.18 * (place - 1.5)
        axes["quantiles"].errorbar(
            median, heights, xerr=[median - low, high - median], fmt="o", ms=5, color=colours[name], label=name
        )
        axes["roc"].plot(*curves[name], "-", color=colours[name], label=f"{name}, area {separation(curves[name])[0]}%")
    axes["quantiles"].set(yticks=range(len(CAF)), yticklabels=list(CAF), ylim=(len(CAF) - 0.5, -0.5))
    axes["quantiles"].set_xlabel("measured / true, or score: 16%, 50%, 84%")
    axes["quantiles"].legend(loc="lower right")
    axes["roc"].set(xlabel="νe tagged as ν̄", ylabel="ν̄e tagged as ν̄", xlim=(0, 1), ylim=(0, 1))
    axes["roc"].legend(loc="lower right")


def main(samples: Samples, plot: Path) -> None:
    cafs, generators = read_cafs(samples / "dune-caf"), held_out(samples)
    widths = {}
    for code in SPECIES:
        own = generators["NuWro"][generators["NuWro"].neutrino == code]
        widths[code] = 100 * nd.evaluate(own, "calorimetric", bins=EDGES).half_width_68
    cells = {SPECIES[code]: map("{:.1f} ({:.1f})".format, widths[code], TDR[code]) for code in SPECIES}
    show(f"68% half-width on {WIDE}, and the TDR's [%]", [f"{low:g}–{high:g}" for low, high in pairwise(EDGES)], cells)

    in_range = (cafs["Ev"] > 0.5) & (cafs["Ev"] < 6)
    found, curves = {"DUNE's CAFs": CAF}, {"DUNE's CAFs": roc_curve(cafs["cvnisantineutrino"], cafs["nuPDG"], in_range)}
    cells = {"DUNE's CAFs": ["46", "33", "26", "54", *separation(curves["DUNE's CAFs"])]}
    for name, events in generators.items():
        rows, shares, curves[name] = leptons_and_score(events, cafs)
        found[name] = deposits(events, cafs) | rows
        cells[name] = [*(f"{100 * share:.0f}" for share in shares), *separation(curves[name])]
    show("[%]", ["νμ contained", "ν̄μ contained", "ν, no proton", "ν̄, no proton", "area", "accuracy"], cells)
    cells = {row: [", ".join(f"{value:.2f}" for value in own[row]) for own in found.values()] for row in CAF}
    show("Quantiles", list(found), cells)
    save(partial(draw, widths, found, curves), plot, size=(11, 9.5))


if __name__ == "__main__":
    typer.run(main)
