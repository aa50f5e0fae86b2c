"""Calorimetry: the lepton's energy plus that of the hadrons."""

from functools import partial

import numpy as np

import nuosc_dnn as nd


def _protons(seen: nd.Observables, estimate: nd.Estimate) -> np.ndarray:
    return seen.protons.count


def _hadronic_fraction(seen: nd.Observables, estimate: nd.Estimate) -> np.ndarray:
    return seen.hadronic_energy / np.maximum(seen.visible_energy, 1e-9)


def _imbalance(seen: nd.Observables, estimate: nd.Estimate) -> np.ndarray:
    """The missing transverse momentum, a sign of unseen neutrons. It is divided by √E, as its error grows so."""
    return np.hypot(*seen.visible_momentum[:, :2].T) / np.sqrt(np.maximum(seen.visible_energy, 0.01))


def _is_contained(seen: nd.Observables, estimate: nd.Estimate) -> np.ndarray:
    """Whether the muon is contained. Electrons always are, so their events are split by the imbalance."""
    return np.where(seen.is_muon, seen.is_contained, _imbalance(seen, estimate) < 0.28)


CUTS = (
    nd.Cut("contained", _is_contained, (1,)),
    nd.Cut("protons", _protons, (1,)),
    nd.Cut("hadronic", _hadronic_fraction, (0.2, 0.5)),
)
# In the paper's detector every muon is contained, so the imbalance takes the place of that cut.
IDEALISED_CUTS = (
    nd.Cut("protons", _protons, (1,)),
    nd.Cut("hadronic", _hadronic_fraction, (0.15,)),
    nd.Cut("imbalance", _imbalance, (0.2, 0.38)),
)
# Without a beam, nothing says what momentum is missing. But the more protons are seen, the better the direction is.
ATMOSPHERIC_CUTS = (nd.Cut("protons", _protons, (1, 2)), nd.Cut("hadronic", _hadronic_fraction, (0.2, 0.5)))


def calorimetric(
    events: nd.Paths | nd.Source | None = None,
    *,
    shape: nd.Shape = "full",
    classes: bool = False,
    detector: nd.Detector | None = None,
    seed: int = 0,
    atmospheric: bool = False,
    compute: nd.Compute | None = None,
) -> nd.Response:
    """The lepton's energy plus the calibrated hadronic charge; in the paper's detector, its Eq. 1."""
    cuts = ATMOSPHERIC_CUTS if atmospheric else IDEALISED_CUTS if detector and detector.is_idealised else CUTS
    return nd.response_from_estimator(
        "calorimetric",
        events,
        detector=detector,
        seed=seed,
        atmospheric=atmospheric,
        shape=shape,
        cuts=cuts if classes else (),
        compute=compute,
    )


calorimetric_classes = partial(calorimetric, classes=True)
calorimetric_classes.__doc__ = "Calorimetry in event classes of containment, protons and hadronic fraction."
