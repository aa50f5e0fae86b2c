"""Responses from a Python function or a torch module."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

import nuosc_dnn as nd

Inputs = Sequence[str] | Callable[[nd.Observables], Any]


def _named_inputs(names: Sequence[str], seen: nd.Observables) -> np.ndarray:
    try:
        return np.column_stack([np.asarray(attrgetter(name)(seen), np.float32) for name in names])
    except (AttributeError, TypeError, ValueError) as error:
        raise nd.InputError(f"inputs are names such as lepton.energy or protons.count: {error}") from None


def _through_function(function: Any, inputs: Any, seen: nd.Observables) -> Any:
    return function(inputs(seen))


def _through_module(module: Any, inputs: Any, seen: nd.Observables) -> Any:
    import torch

    with torch.no_grad():
        if inputs is not None:
            like = next(module.parameters(), torch.zeros(0))
            return module(torch.as_tensor(inputs(seen)).to(like))
        try:
            return module(seen)
        except TypeError as error:
            raise nd.InputError(
                f"the module does not take Observables ({error}). If it takes a tensor, say what its columns are: "
                "inputs=['lepton.energy', 'hadronic_energy']"
            ) from error


def function(
    estimator: Any,
    events: nd.Paths | nd.Source | None = None,
    *,
    inputs: Inputs | None = None,
    cuts: Sequence[nd.Cut] = (),
    shape: nd.Shape = "full",
    detector: nd.Detector | None = None,
    seed: int = 0,
    compute: nd.Compute | None = None,
) -> nd.Response:
    """Your own function or torch module of the observables. From Python only: a config runs no code.

    ``estimator`` returns each event's energy in GeV. It gets ``Observables``; or, with ``inputs``, a matrix (for a
    module, a tensor) with a row for each event, made of those observables or by that function.
    """
    if not callable(estimator):
        raise nd.InputError(
            f"the estimator must be a function or a torch module, not {estimator!r:.80}. A config never runs code: "
            "call nd.response('function', estimator=…) in Python, or install yours as a plugin"
        )
    if inputs is not None and not callable(inputs):
        inputs = partial(_named_inputs, [inputs] if isinstance(inputs, str) else inputs)
    if any(kind.__module__.startswith("torch.") for kind in type(estimator).__mro__):
        # In training mode, dropout and batch norm would make an event's energy depend on its neighbours.
        estimator = partial(_through_module, deepcopy(estimator).eval(), inputs)
    elif inputs is not None:
        estimator = partial(_through_function, estimator, inputs)
    return nd.response_from_estimator(
        estimator, events, detector=detector, seed=seed, shape=shape, cuts=cuts, compute=compute
    )
