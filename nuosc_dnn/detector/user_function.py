"""A detector that a user gives as a function of the true particles."""

from collections.abc import Callable
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from nuosc_dnn.core.arrays import Array, Floats
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.kernels import kernel
from nuosc_dnn.detector import columns as c
from nuosc_dnn.detector.measurement import Measured
from nuosc_dnn.detector.random import branch, uniform
from nuosc_dnn.detector.species import HYPERON, NEUTRAL_PION, PHOTON, kind_and_mass

_REQUIRED = ("pdg", "px", "py", "pz")
_FIRST_COUNTER = 1 << 10  # the lower branches of an event's random stream belong to the built-in simulation


@kernel
def _uniforms(keys: NDArray[np.uint64], counts: NDArray[np.int64], seed: int, counter: int) -> Array:
    values, filled = np.empty(counts.sum()), 0
    for event in range(len(keys)):
        stream = branch(branch(keys[event], seed), counter)
        for position in range(counts[event]):
            values[filled] = uniform(branch(stream, position))
            filled += 1
    return values


class ParticleRandom:
    """Random numbers for a user's detector. Each call gives a new one for every true particle.

    They depend only on the seed and on the event, so the result does not change with the size of the chunks.
    """

    def __init__(self, keys: NDArray[np.uint64], counts: NDArray[np.int64], seed: int) -> None:
        self._keys, self._counts, self._seed, self._counter = keys, counts, seed, _FIRST_COUNTER

    def _flat(self) -> Array:
        self._counter += 1
        return _uniforms(self._keys, self._counts, self._seed, self._counter)

    def uniform(self) -> ak.Array:
        """Numbers that are evenly distributed between 0 and 1."""
        return ak.unflatten(self._flat(), self._counts)

    def normal(self) -> ak.Array:
        """Normally distributed numbers, with a mean of 0 and a standard deviation of 1."""
        return ak.unflatten(ndtri(self._flat()), self._counts)


def _flat_columns(answer: Any, count: int) -> dict[str, Array]:
    """Check what the user's function returned for ``count`` events, and give each field as one flat array."""
    if (
        not isinstance(answer, ak.Array)
        or answer.ndim != 2
        or len(answer) != count
        or set(_REQUIRED) - {*answer.fields}
    ):
        raise InputError(
            f"the detector's function must return an awkward array with a list of particles for each of {count} "
            f"events, and the fields {', '.join(_REQUIRED)}. It returned {answer!r:.120}"
        )
    names = [name for name in (*_REQUIRED, "charge", "is_contained", "has_michel") if name in answer.fields]
    columns = {name: np.asarray(ak.fill_none(ak.flatten(answer[name]), np.nan), float) for name in names}
    for name, values in columns.items():
        if not np.isfinite(values).all():
            raise InputError(f"the detector's function gave a {name} that is missing, NaN or infinite")
    return columns


def measure_with_function(
    function: Callable[..., Any], particles: ak.Array, keys: NDArray[np.uint64], seed: int, rotations: Floats | None
) -> Measured:
    """Call the user's function, and put its answer into the form that the built-in simulation gives."""
    answer = function(particles, ParticleRandom(keys, ak.num(particles).to_numpy(), seed))
    columns = _flat_columns(answer, len(keys))
    event = np.repeat(np.arange(len(keys)), ak.num(answer.pdg).to_numpy())
    codes, which = np.unique(columns["pdg"].astype(int), return_inverse=True)
    kind, mass = np.array([kind_and_mass(code) for code in codes.tolist()]).reshape(-1, 2)[which].T
    kind[kind == NEUTRAL_PION] = PHOTON
    momentum = np.column_stack([columns[name] for name in _REQUIRED[1:]])
    if rotations is not None:
        momentum = np.einsum("pi,pij->pj", momentum, rotations[event])
    rows = np.empty((len(event), c.PARTICLE_COLUMNS), np.float32)
    energy = np.sqrt((momentum**2).sum(axis=1) + mass**2)
    rows[:, c.KIND], rows[:, c.KINETIC], rows[:, c.ENERGY], rows[:, c.MOMENTUM] = kind, energy - mass, energy, momentum
    rows[:, c.CHARGE] = columns.get("charge", energy - mass)
    rows[:, c.IS_CONTAINED], rows[:, c.HAS_MICHEL] = columns.get("is_contained", 1), columns.get("has_michel", 0)
    is_stray, is_kept = columns["pdg"] == 0, kind <= HYPERON
    stray_charge = np.bincount(event[is_stray], rows[is_stray, c.CHARGE], len(keys)).astype(float)
    offsets = np.concatenate([[0], np.cumsum(np.bincount(event[is_kept], minlength=len(keys)))])
    return Measured(rows[is_kept], offsets, stray_charge)
