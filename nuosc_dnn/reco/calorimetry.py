"""Reconstruction without a network."""

from nuosc_dnn.detector.observables import Observables
from nuosc_dnn.reco.estimate import Estimate, unit_vectors


def calorimetric(seen: Observables) -> Estimate:
    """The lepton's energy plus the hadrons'. In the realistic detector, that is their calibrated charge, as in DUNE.

    In the paper's it is E = E_lepton + Σ E_meson + Σ K_baryon, Eq. 1 of arXiv:2405.15867; photons count as mesons do.
    For atmospheric events, the direction is that of the visible momentum.
    """
    direction = unit_vectors(seen.visible_momentum) if seen.atmospheric else None
    return Estimate(seen.visible_energy.astype(float), direction=direction)


def lepton_alone(seen: Observables) -> Estimate:
    """The lepton's energy and, for atmospheric events, its direction: what a Cherenkov detector has at low energy."""
    direction = unit_vectors(seen.lepton.momentum) if seen.atmospheric else None
    return Estimate(seen.lepton.energy.astype(float), direction=direction)
