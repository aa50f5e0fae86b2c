"""Reconstruction by a neural network."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import nuosc_dnn as nd


def _upper_tail(seen: nd.Observables, estimate: nd.Estimate) -> Any:
    """How far the true energy may lie above the estimate, at 95%, as a fraction.

    Events whose energy is underestimated are the ones that fill in the dip of the oscillation.
    """
    return estimate.density and estimate.density.quantile(0.95) / estimate.energy - 1


def _scaled_uncertainty(seen: nd.Observables, estimate: nd.Estimate) -> Any:
    """The predicted uncertainty, without its fall as 1/∛E, so that each class spans all energies."""
    return estimate.uncertainty * np.cbrt(estimate.energy)


def _scaled_angle(seen: nd.Observables, estimate: nd.Estimate) -> Any:
    """The direction's uncertainty, without its fall with the energy, so that each class spans all energies."""
    return np.asarray(estimate.direction_uncertainty) * estimate.energy**0.7


def _antineutrino_score(seen: nd.Observables, estimate: nd.Estimate) -> Any:
    return estimate.antineutrino_score


def _random_number(seen: nd.Observables, estimate: nd.Estimate) -> np.ndarray:
    """A number between 0 and 1 that says nothing about the event: a hash of the bits of its visible energy."""
    return seen.visible_energy.astype(np.float32).view(np.uint32) * np.uint32(2654435761) / 2**32


RESOLUTION = nd.Cut("resolution", _scaled_uncertainty, (0.11, 0.185))
SIGN = nd.Cut("sign", _antineutrino_score, (0.13, 0.33, 0.53, 0.72))
# In the paper's detector, unseen neutrons are the main error, and they make a tail on one side.
IDEALISED_CUTS = (
    nd.Cut("resolution", _upper_tail, (0.15, 0.35)),
    nd.Cut("sign", _antineutrino_score, (0.2, 0.45, 0.75)),
)
ATMOSPHERIC_CUTS = (
    nd.Cut("pointing", _scaled_angle, (0.33, 0.48)),
    nd.Cut("sign", _antineutrino_score, (0.22, 0.62)),
)
RANDOM = nd.Cut("random", _random_number, tuple(np.arange(1, 9) / 9))


def dnn(
    events: nd.Paths | nd.Source | None = None,
    *,
    model: str | Path | nd.Model = "best",
    shape: nd.Shape = "full",
    classes: bool | None = None,
    detector: nd.Detector | None = None,
    seed: int = 0,
    atmospheric: bool = False,
    compute: nd.Compute | None = None,
) -> nd.Response:
    """A network: `best`, `paper`, or a model's file. Where the model allows, with event classes."""
    network = model if isinstance(model, nd.Model) else nd.load_model(model, detector, atmospheric=atmospheric)
    has_outputs = network.card.method == "best"
    if classes and not has_outputs:
        raise nd.InputError("classes need a model that gives an uncertainty: one trained with --method best")
    is_classed = has_outputs and shape == "full" if classes is None else classes
    both = IDEALISED_CUTS if network.card.detector.is_idealised else (RESOLUTION, SIGN)
    both = ATMOSPHERIC_CUTS if atmospheric else both
    cuts = both[: 1 + network.card.scores_sign] if is_classed else ()
    made = nd.response_from_estimator(
        network, events, detector=detector, seed=seed, atmospheric=atmospheric, shape=shape, cuts=cuts, compute=compute
    )
    # Simple cuts gain much by themselves, so a network with classes is compared with calorimetry that has classes too.
    return replace(made, rival="calorimetric_classes") if cuts else made


def random_classes(
    events: nd.Paths | nd.Source | None = None,
    *,
    detector: nd.Detector | None = None,
    seed: int = 0,
    atmospheric: bool = False,
    compute: nd.Compute | None = None,
) -> nd.Response:
    """The null test: `best`'s energy in nine random classes, which should gain nothing over `best_unclassed`."""
    return nd.response_from_estimator(
        "best", events, detector=detector, seed=seed, atmospheric=atmospheric, cuts=[RANDOM], compute=compute
    )


def _preset(summary: str, **options: Any) -> partial[nd.Response]:
    preset = partial(dnn, **options)
    preset.__doc__ = summary
    return preset


best = _preset("The density network, in classes of predicted resolution and of neutrino or antineutrino.")
best_unclassed = _preset("The density network's energy alone.", classes=False)
paper = _preset("The paper's network, approximated as a Gaussian as in the paper.", model="paper", shape="gaussian")
paper_matrix = _preset("The paper's network, with its full migration matrix.", model="paper")
