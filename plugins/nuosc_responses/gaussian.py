"""Responses from a resolution formula."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

import nuosc_dnn as nd
from nuosc_responses.species import by_species

Function = Callable[[np.ndarray], Any]
Curve = float | str | Function

# For each option: the value at 1 GeV from which on it must be in a wrong unit, the advice, and the factor to divide by.
_FRACTION = 1, "a fraction: for {0:g}% write {1:g} or '{0:g}%'", 100
_LIMITS = {"resolution": _FRACTION, "bias": _FRACTION, "sigma": (3, "in GeV: for {0:g} MeV write {1:g}", 1000)}


def _function(option: str, given: Curve) -> Function:
    try:
        function = given if callable(given) else nd.Formula(str(given))
        at_one = float(np.ravel(function(np.ones(2)))[0])
    except nd.InputError as error:
        raise nd.InputError(f"{option}: {error}") from None
    limit, advice, factor = _LIMITS[option]
    if limit <= abs(at_one) < np.inf and "%" not in str(given):
        raise nd.InputError(f"{option} is {at_one:g} at 1 GeV, but is {advice.format(at_one, at_one / factor)}")
    return function


def _times_energy(resolution: Function, energy: np.ndarray) -> np.ndarray:
    return resolution(energy) * energy


def gaussian(
    resolution: Curve | Mapping[str, Curve] | None = None,
    *,
    sigma: Curve | Mapping[str, Curve] | None = None,
    bias: Curve | Mapping[str, Curve] = 0,
) -> nd.Response:
    """A Gaussian of relative width `resolution` (0.1, "0.15/sqrt(E)"), or of width `sigma` in GeV.

    Its mean is E (1 + bias). Each option is a number, a formula or a function of E in GeV, for all or by species.
    """
    option, width = ("resolution", resolution) if sigma is None else ("sigma", sigma)
    if width is None or (resolution is not None and sigma is not None):
        raise nd.InputError("a Gaussian needs either `resolution` (σ/E, such as '0.15/sqrt(E)') or `sigma` (in GeV)")
    widths, biases = by_species(option, width), by_species("bias", bias)
    kernels = {}
    for species, given in widths.items():
        function = _function(option, given)
        in_gev = function if option == "sigma" else partial(_times_energy, function)
        kernels[species] = nd.Gaussian(in_gev, _function("bias", biases.get(species, 0)))
    return nd.Response(kernels)


def perfect() -> nd.Response:
    """The true energy itself: the most that any reconstruction of the energy can gain."""
    return gaussian(0)
