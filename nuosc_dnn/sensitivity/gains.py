"""Exposure equivalents: if a baseline needs s times its exposure to reach the same figure, the gain is s − 1."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.parallel import Compute
from nuosc_dnn.experiment.model import Experiment, Origin
from nuosc_dnn.experiment.rewriting import with_doubled_sampling
from nuosc_dnn.fit.likelihood import Likelihood
from nuosc_dnn.response.model import Response
from nuosc_dnn.sensitivity.figures import MOST_EXPOSURE, Figure, Reading

PAIRS = 10  # of fluctuated responses; the error is then known to about a fifth

_STEP = 1.1


class Equivalent(NamedTuple):
    """``slope`` is d ln(strength) / d ln(exposure) of the baseline there."""

    scale: float | None
    slope: float = math.nan
    reason: str | None = None


def equivalent(figure: Figure, baseline: Likelihood, nominal: Reading, reached: Reading) -> Equivalent:
    """The baseline's exposure at which it reads ``reached``; ``nominal`` is what it reads as it is."""
    if not reached.is_informative:
        return Equivalent(None, reason="there is no sensitivity at this truth")
    ratio = figure.strength(reached.value) / figure.strength(nominal.value) if nominal.is_informative else 2.0
    scale = 1.0 if abs(ratio - 1) < 1e-7 else figure.exposure_for(baseline, reached.value, ratio)
    if scale is None:
        return Equivalent(None, reason=f"out of the baseline's reach, even with {MOST_EXPOSURE:g} times the exposure")
    there = figure.read(baseline, scale) if abs(math.log(scale)) > 0.7 else nominal
    beyond = figure.read(baseline, scale * _STEP, near=there)
    return Equivalent(scale, math.log(figure.strength(beyond.value) / figure.strength(reached.value)) / math.log(_STEP))


class Noise(NamedTuple):
    """Of ln(strength), for each figure."""

    spread: Array
    bias: Array


def _signs(random: np.random.Generator, sign: float, shape: tuple[int, ...]) -> Array:
    return np.where(random.integers(2, size=shape, dtype=bool), sign, -sign)


def _log_strengths(experiment: Experiment, near: Mapping[Figure, Reading]) -> Array:
    likelihood = Likelihood(experiment)
    strengths = [figure.strength(figure.read(likelihood, near=reading).value) for figure, reading in near.items()]
    return np.log(np.maximum(strengths, 1e-300))


def _origin(experiment: Experiment) -> Origin | None:
    """Errors are taken on the experiment that the response went into, at the present truth and priors."""
    origin = experiment.origin
    return origin and replace(
        origin, experiment=replace(origin.experiment, truth=experiment.truth, priors=experiment.priors)
    )


def _swapped(origin: Origin, response: Response | None = None) -> Experiment:
    return origin.experiment.with_response(response or origin.response, channels=origin.channels)


def _read_pair(origin: Origin, near: Mapping[Figure, Reading], seed: int, pair: int) -> list[Array]:
    noises = (partial(_signs, np.random.default_rng([seed, pair]), sign) for sign in (1.0, -1.0))
    return [_log_strengths(_swapped(origin, origin.response.fluctuated(noise)), near) for noise in noises]


def monte_carlo_noise(
    experiment: Experiment, readings: Mapping[Figure, Reading], seed: int, compute: Compute
) -> Noise | None:
    """What the finite number of events behind the response does to the figures; None if there are no such events.

    The response is fluctuated in mirrored pairs. Half a pair's difference is the first-order change, which gives the
    error. Its mean is the second-order change: what noise gains by looking like information.
    """
    origin = _origin(experiment)
    if origin is None or origin.response.fluctuated(np.zeros) is None:
        return None
    pairs = compute.map(partial(_read_pair, origin, readings, seed), range(PAIRS), "Monte Carlo error")
    up, down = np.array(list(pairs)).swapaxes(0, 1)
    middle = _log_strengths(_swapped(origin), readings)
    return Noise(np.sqrt((((up - down) / 2) ** 2).mean(axis=0)), ((up + down) / 2).mean(axis=0) - middle)


def sampling_shift(experiment: Experiment, readings: Mapping[Figure, Reading]) -> Array:
    """How far ln(strength) moves when the true-energy sampling is doubled, and the response is binned anew."""
    if origin := _origin(experiment):
        finer = _swapped(replace(origin, experiment=with_doubled_sampling(origin.experiment)))
        return _log_strengths(finer, readings) - _log_strengths(_swapped(origin), readings)
    if any(channel.smearing.is_at_centers for detector in experiment.detectors for channel in detector.channels):
        # Halving the columns would blur a formula, which GLoBES takes at the new points instead.
        return np.zeros(len(readings))
    return _log_strengths(with_doubled_sampling(experiment), readings) - _log_strengths(experiment, readings)
