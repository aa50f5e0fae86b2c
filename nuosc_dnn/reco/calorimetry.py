"""Reconstruction without a network."""

from nuosc_dnn.detector.observables import Observables
from nuosc_dnn.reco.estimate import Estimate, unit_vectors


def calorimetric(seen: Observables) -> Estimate:
    """Add the energy of the hadrons to that of the lepton.

    In the realistic detector, the hadrons' energy is their calibrated charge, as in DUNE. In the paper's detector the
    sum is E = E_lepton + Σ E_meson + Σ K_baryon, which is Eq. 1 of arXiv:2405.15867, and photons count as mesons do.
    For atmospheric events, the direction is that of the visible momentum.
    """
    direction = unit_vectors(seen.visible_momentum) if seen.atmospheric else None
    return Estimate(seen.visible_energy.astype(float), direction=direction)


def lepton_alone(seen: Observables) -> Estimate:
    """Take the lepton's energy and direction for the neutrino's, as a Cherenkov detector does at low energy."""
    direction = unit_vectors(seen.lepton.momentum) if seen.atmospheric else None
    return Estimate(seen.lepton.energy.astype(float), direction=direction)
