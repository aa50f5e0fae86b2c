"""Responses from a Python function or a torch module."""

from collections.abc import Callable, Sequence
from typing import Any

import nuosc_dnn as nd


def function(
    estimator: Any,
    events: nd.Paths | nd.Source | None = None,
    *,
    inputs: str | Sequence[str] | Callable[[nd.Observables], Any] | None = None,
    cuts: Sequence[nd.Cut] = (),
    shape: nd.Shape = "full",
    detector: nd.Detector | None = None,
    seed: int = 0,
    atmospheric: bool = False,
    compute: nd.Compute | None = None,
) -> nd.Response:
    """Your own function or torch module of the observables. From Python only: a config runs no code.

    ``nd.as_estimator`` says what ``estimator`` may return, and how ``inputs`` chooses what it is called with.
    """
    estimator = nd.as_estimator(estimator, inputs)
    return nd.response_from_estimator(
        estimator,
        events,
        detector=detector,
        seed=seed,
        atmospheric=atmospheric,
        shape=shape,
        cuts=cuts,
        compute=compute,
    )
