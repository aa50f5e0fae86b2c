"""Calorimetry: Eq. 1 of arXiv:2405.15867."""

from functools import partial

import numpy as np

import nuosc_dnn as nd


def _protons(seen: nd.Observables, estimate: nd.Estimate) -> np.ndarray:
    return seen.protons.count


def _hadronic_fraction(seen: nd.Observables, estimate: nd.Estimate) -> np.ndarray:
    return seen.hadronic_energy / np.maximum(seen.visible_energy, 1e-9)


CUTS = (nd.Cut("protons", _protons, (1, 2)), nd.Cut("hadronic", _hadronic_fraction, (0.1, 0.25, 0.5)))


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
calorimetric_classes.__doc__ = "Calorimetry in event classes that are cut on simple observables."
