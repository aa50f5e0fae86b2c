"""The formulas behind the tables of dune.glb. Run this file to write them again.

The parameters are fitted to the DUNE TDR's configuration (arXiv:2103.04797), and rounded.
"""

from pathlib import Path

import numpy as np
from scipy.special import expit, ndtr

from globes_bridge.model import Array, Table
from globes_bridge.writing.text import comment, energy_block, table_text

NOTE = "Written by make_tables.py."
BIN_EDGES = np.r_[0:8:0.125, 8, 9, 10:20:2, 20:51:10]
SAMPLING_EDGES = np.r_[0:10:0.125, 10:20, 20:51:10]
TRUE_ENERGIES = (SAMPLING_EDGES[1:] + SAMPLING_EDGES[:-1]) / 2

# The parameters of `flux` for νe, νμ, ν̄e and ν̄μ.
FLUXES = {
    "flux_fhc": [
        (0.230, 4.37, 0.88, 0.398, 0.90, 0.0, 1.14),
        (2.16, 7.32, 1.04, 27.6, 0.53, 3.65, 0.40),
        (0.0425, 9.08, 1.30),
        (0.357, 9.07, 1.08, 3.00, 0.26, 1.86, 1.68),
    ],
    "flux_rhc": [
        (0.0517, 9.15, 1.16),
        (0.698, 8.03, 0.91, 2.94, 0.29, 1.60, 1.85),
        (0.116, 5.17, 0.96, 0.501, 0.50, 0.0, 1.38),
        (1.63, 6.17, 1.02, 26.6, 0.50, 3.59, 0.41),
    ],
}
# The parameters of `cross_section` for ν and ν̄.
CROSS_SECTIONS: dict[str, list[tuple[float, ...]]] = {
    "xsec_cc": [(0.633, 0.364, 1.55, 0.38), (0.312, -0.26, 0.57, 0.04)],
    "xsec_nc": [(0.224, 0.119, 2.07, 0.25), (0.113, 0.019, 8.5, 0.21)],
}
# The parameters of `core_and_tail`.
RESPONSES = {
    "electron": (np.inf, 1.01, 0.017, 0.125, 0.39, 0.97, 0.20),
    "positron": (np.inf, 0.99, 0.004, 0.14, 0.20, 0.97, 0.21),
    "muon": (24, 1.0, 0.156, 0.0, 0.19, 0.9, 0.44),
    "antimuon": (20, 1.02, 0.135, 0.0, 0.23, 0.96, 0.41),
    "misidentified": (12, 0.9, 0.36, 0.0, 0.0, 1.0, 1.0),
}


def flux(energy: Array, tail: float, reach: float, power: float, *focused: float) -> Array:
    """A stretched exponential, and a peak that rises as a power of E up to a soft edge."""
    height, rise, edge, softness = focused or (0, 0, 0, 1)
    return tail * np.exp(-((energy / reach) ** power)) + height * energy**rise * expit((edge - energy) / softness)


def cross_section(energy: Array, plateau: float, excess: float, knee: float, threshold: float) -> Array:
    """σ/E in 1e-38 cm²/GeV per nucleon, the same for νe and νμ."""
    return (plateau + excess / (1 + (energy / knee) ** 2)) * -np.expm1(-((energy / threshold) ** 2))


def core_and_tail(
    leak: float, mean: float, linear: float, root: float, share: float, tail_mean: float, tail_width: float
) -> Array:
    """P(E_reco < edge): a Gaussian of width linear × E + root × √E, and a wider one with a share of the events.

    Muons leave the detector, so that the energy that is seen levels off at ``leak``.
    """
    edges, energy = BIN_EDGES[:, None], TRUE_ENERGIES / np.hypot(1, TRUE_ENERGIES / leak)
    core = ndtr((edges - mean * energy) / (linear * energy + root * np.sqrt(energy)))
    return (1 - share) * core + share * ndtr((edges / energy - tail_mean) / tail_width)


def neutral_current() -> Array:
    """P(E_reco < edge) when only the hadrons' share y is seen, and its density goes as (1 − y)^0.6."""
    return 1 - (1 - np.minimum(BIN_EDGES[:, None] / TRUE_ENERGIES, 1)) ** 1.6


def _table(points: Array, columns: list[Array], meaning: str) -> str:
    values = np.zeros((2, 3, len(points)))
    values[:, :2] = np.vectorize(lambda value: float(f"{value:.4g}"))(columns).reshape(2, 2, -1)
    return table_text(Table(points, values), f"{NOTE} {meaning} of nu_e, nu_mu, nu_tau and their antiparticles")


def texts() -> dict[str, str]:
    files = {}
    energies, logs = SAMPLING_EDGES, np.linspace(-1.3, 1.7, 61).round(2)
    for name, shapes in FLUXES.items():
        files[f"{name}.dat"] = _table(energies, [flux(energies, *shape) for shape in shapes], "E in GeV; the flux")
    for name, shapes in CROSS_SECTIONS.items():
        columns = [cross_section(10**logs, *shape) for shape in shapes for _ in "eμ"]
        files[f"{name}.dat"] = _table(logs, columns, "log10(E/GeV); sigma/E")
    files["smearing.inc"] = comment(NOTE)
    below = {name: core_and_tail(*shape) for name, shape in RESPONSES.items()} | {"hadrons": neutral_current()}
    for name, cumulative in below.items():
        matrix = np.diff(cumulative, axis=0)
        files["smearing.inc"] += energy_block(name, name, (matrix / matrix.sum(axis=0)).round(4))
    return files


if __name__ == "__main__":
    for file, text in texts().items():
        Path(__file__).with_name(file).write_text(text, encoding="utf-8")
