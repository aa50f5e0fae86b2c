"""Correlations among the true kinematics of an event, before any detector."""

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Array, StoredArray
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.result import Result, Table
from nuosc_dnn.detector.species import kind_and_mass
from nuosc_dnn.events.model import Events
from nuosc_dnn.events.selection import selected_chunks
from nuosc_dnn.events.source import Paths, Source, as_source

QUANTITIES = ("Eν", "Eℓ", "Kp", "Kn", "cos θℓ", "cos θp", "cos θn", "cos θℓp", "cos θℓn", "cos θpn")

_PROTON, _NEUTRON = 2212, 2112
_JACKKNIFE_GROUPS = 20
_FEWEST_EVENTS = 100


class Correlations(Result):
    """How the kinematic quantities of events are correlated, as ``correlations`` gives it.

    Attributes:
        quantities: The names of the quantities.
        events: The number of events that have both a proton and a neutron.
        coefficients: Pearson's correlation coefficient of each pair of quantities.
        errors: The jackknife error of each coefficient.
    """

    quantities: tuple[str, ...] = QUANTITIES
    events: int
    coefficients: StoredArray
    errors: StoredArray

    def tables(self) -> list[Table]:
        rows = [
            [name, *(f"{value:.2f}" for value in row)]
            for name, row in zip(self.quantities, self.coefficients, strict=True)
        ]
        note = f"{self.events:,} events. The largest statistical error is {np.nanmax(self.errors):.3f}."
        return [Table("Pearson correlations", ["", *self.quantities], rows, [note])]


def _quantities(events: Events) -> tuple[Array, NDArray[np.intp]]:
    """Give the ``QUANTITIES`` as [quantity, event] for the events with a proton and a neutron, and their places."""
    counts, flat = ak.num(events.particles).to_numpy(), ak.flatten(events.particles)
    pdg, owner = flat["pdg"].to_numpy(), np.repeat(np.arange(len(events)), counts)
    momenta = np.array([flat[name].to_numpy() for name in ("px", "py", "pz")], float)

    def system(code: int) -> tuple[Array, Array]:
        own, mass = momenta[:, pdg == code], kind_and_mass(code)[1]
        kinetic = np.sqrt((own**2).sum(axis=0) + mass**2) - mass
        sums = np.array([np.bincount(owner[pdg == code], values, len(events)) for values in (kinetic, *own)], float)
        return sums[0], sums[1:]

    (proton_energy, proton), (neutron_energy, neutron) = system(_PROTON), system(_NEUTRON)
    lepton = momenta[:, np.cumsum(counts) - counts]
    lepton_mass = np.where(np.abs(events.neutrino) == 14, kind_and_mass(13)[1], kind_and_mass(11)[1])
    energies = [events.energy, np.sqrt((lepton**2).sum(axis=0) + lepton_mass**2), proton_energy, neutron_energy]
    vectors = np.array([lepton, proton, neutron])
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    kept = np.flatnonzero((lengths > 0).all(axis=(0, 1)))
    units = vectors[..., kept] / lengths[..., kept]
    openings = [(units[one] * units[other]).sum(axis=0) for one, other in ((0, 1), (0, 2), (1, 2))]
    return np.array([*np.array(energies)[:, kept], *units[:, 2], *openings]), kept


def _pearson(products: Array) -> Array:
    """Pearson's correlation coefficients from the sums Σ w x xᵀ, where the first entry of x is a constant 1."""
    moments = products / products[0, 0]
    covariance = moments[1:, 1:] - np.outer(moments[0, 1:], moments[0, 1:])
    variances = np.diag(covariance)
    # A constant, such as the energy of a monochromatic beam, correlates with nothing.
    deviations = np.sqrt(np.where(variances > 1e-12 * np.diag(moments)[1:], variances, np.nan))
    return covariance / np.outer(deviations, deviations)


def correlations(events: Paths | Source | None = None) -> Correlations:
    """Compute how the kinematic quantities of an event are correlated, as in Fig. 1 of arXiv:2405.15867.

    It uses the weighted charged-current events with at least one proton and one neutron. The kinetic energies and
    momenta of all protons are summed, and so are those of all neutrons. An angle with one index is the angle to the
    beam, and one with two is an opening angle. The errors come from a jackknife.

    Args:
        events: Event files, or events that are already open. None stands for the shipped sample.

    >>> import nuosc_dnn as nd
    >>> found = nd.correlations(nd.read_events()[:5000])
    >>> found.coefficients.shape == (len(found.quantities), len(found.quantities))
    True
    """
    source, count = as_source(events), 0
    products = np.zeros((_JACKKNIFE_GROUPS, len(QUANTITIES) + 1, len(QUANTITIES) + 1))
    for chunk in selected_chunks(source):
        values, kept = _quantities(chunk)
        values, weight = np.vstack([np.ones(len(kept)), values]), chunk.weight[kept]
        for group, sums in enumerate(products):
            own = slice((group - count) % _JACKKNIFE_GROUPS, None, _JACKKNIFE_GROUPS)
            sums += (values[:, own] * weight[own]) @ values[:, own].T
        count += len(kept)
    if count < _FEWEST_EVENTS:
        raise InputError(f"{count} events have both a proton and a neutron, and correlations take {_FEWEST_EVENTS}")
    total = products.sum(axis=0)
    errors = np.std([_pearson(total - sums) for sums in products], axis=0) * np.sqrt(_JACKKNIFE_GROUPS - 1)
    return Correlations(events=count, coefficients=_pearson(total), errors=errors, provenance=source.provenance)
