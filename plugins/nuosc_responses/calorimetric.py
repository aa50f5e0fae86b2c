"""Calorimetry: Eq. 1 of arXiv:2405.15867."""

from functools import partial

import numpy as np

import nuosc_dnn as nd


def _protons(seen: nd.Observables, estimate: nd.Estimate) -> np.ndarray:
    return seen.protons.count


def _hadronic_fraction(seen: nd.Observables, estimate: nd.Estimate) -> np.ndarray:
    return seen.hadronic_energy / np.maximum(seen.visible_energy, 1e-9)


def _imbalance(seen: nd.Observables, estimate: nd.Estimate) -> np.ndarray:
    """The missing transverse momentum, a sign of unseen neutrons, over √E, as which its error grows."""
    return np.hypot(*seen.visible_momentum[:, :2].T) / np.sqrt(np.maximum(seen.visible_energy, 0.01))


CUTS = (
    nd.Cut("protons", _protons, (1,)),
    nd.Cut("hadronic", _hadronic_fraction, (0.15,)),
    nd.Cut("imbalance", _imbalance, (0.2, 0.38)),
)


def calorimetric(
    events: nd.Paths | nd.Source | None = None,
    *,
    shape: nd.Shape = "full",
    classes: bool = False,
    detector: nd.Detector | None = None,
    seed: int = 0,
    compute: nd.Compute | None = None,
) -> nd.Response:
    """The sum of the lepton's and mesons' energies and the baryons' kinetic energies."""
    cuts = CUTS if classes else ()
    return nd.response_from_estimator(
        "calorimetric", events, detector=detector, seed=seed, shape=shape, cuts=cuts, compute=compute
    )


calorimetric_classes = partial(calorimetric, classes=True)
calorimetric_classes.__doc__ = "Calorimetry in event classes of protons, hadronic fraction and transverse imbalance."
