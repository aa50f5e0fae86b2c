"""Event classes: cuts on reconstructed quantities, the same for every species."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.detector.observables import Observables
from nuosc_dnn.reco.estimate import Estimate
from nuosc_dnn.response.model import ClassMigration

_SIGNS = {"nu": ("nue", "numu"), "nubar": ("nuebar", "numubar")}
DEFAULT_MIGRATION = 0.3


@dataclass(frozen=True)
class Cut:
    """Sorts events into classes, each of which becomes a sample of its own in the fit.

    Args:
        name: The word with which the names of its classes begin.
        quantity: A function of the ``Observables`` and the ``Estimate`` that gives a number for each event.
        boundaries: Rising values of that number. An event on a boundary goes into the class above it.

    >>> class_names([Cut("protons", lambda seen, estimate: seen.protons.count, [1, 2])])
    ('protons1', 'protons2', 'protons3')
    """

    name: str
    quantity: Callable[[Observables, Estimate], Array]
    boundaries: Sequence[float]

    def __post_init__(self) -> None:
        if not len(self.boundaries) or (np.diff(self.boundaries) <= 0).any():
            raise InputError(f"the cut {self.name!r} needs one or more boundaries that rise, not {self.boundaries}")


def class_names(cuts: Sequence[Cut]) -> tuple[str, ...]:
    """The name of each combination of the cuts' intervals, in the order in which ``class_labels`` numbers them."""
    steps = ([f"{cut.name}{step}" for step in range(1, len(cut.boundaries) + 2)] for cut in cuts)
    return tuple("_".join(names) or "all" for names in product(*steps))


def class_labels(cuts: Sequence[Cut], seen: Observables, estimate: Estimate) -> NDArray[np.intp]:
    """The number of each event's class."""
    labels = np.zeros(len(seen), np.intp)
    for cut in cuts:
        values = np.asarray(cut.quantity(seen, estimate), float)
        if values.shape != labels.shape or np.isnan(values).any():
            raise InputError(f"the cut {cut.name!r} must give one number, not NaN, for each of {len(seen)} events")
        labels = labels * (len(cut.boundaries) + 1) + np.digitize(values, cut.boundaries)
    return labels


def default_migrations(names: Sequence[str], error: float = DEFAULT_MIGRATION) -> tuple[ClassMigration, ...]:
    """The uncertainties of classes that have no known order.

    Each class's share of the neutrinos is uncertain by itself, and so is its share of the antineutrinos.
    """
    return tuple(
        ClassMigration(
            f"class{number}_migration_{sign}", error, species, tuple(float(other == name) for other in names)
        )
        for number, name in enumerate(names, start=1)
        if len(names) > 1 and error
        for sign, species in _SIGNS.items()
    )
