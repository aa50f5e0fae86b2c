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
_CUT_MIGRATION = 1.0  # what NuWro and GENIE differ by in resolution classes, and in the number of protons
DEFAULT_MIGRATION = 0.3
_ELECTRON_PART = 0.25  # of the uncertainty, that the large νμ samples cannot calibrate


@dataclass(frozen=True)
class Cut:
    """Sorts events by ``quantity(seen, estimate)`` at the rising ``boundaries``; a value on one goes above it.

    ``migration`` is the uncertainty of how the events divide: at 1σ, the highest class grows by that fraction relative
    to the lowest. It acts on neutrinos and antineutrinos separately, once evenly and once as a tilt in the energy;
    and a quarter as much again on νe alone.
    """

    name: str
    quantity: Callable[[Observables, Estimate], Array]
    boundaries: Sequence[float]
    migration: float = _CUT_MIGRATION

    def __post_init__(self) -> None:
        if not len(self.boundaries) or (np.diff(self.boundaries) <= 0).any():
            raise InputError(f"the cut {self.name!r} needs one or more boundaries that rise, not {self.boundaries}")


def class_names(cuts: Sequence[Cut]) -> tuple[str, ...]:
    steps = ([f"{cut.name}{step}" for step in range(1, len(cut.boundaries) + 2)] for cut in cuts)
    return tuple("_".join(names) or "all" for names in product(*steps))


def class_labels(cuts: Sequence[Cut], seen: Observables, estimate: Estimate) -> NDArray[np.intp]:
    labels = np.zeros(len(seen), np.intp)
    for cut in cuts:
        values = np.asarray(cut.quantity(seen, estimate), float)
        if values.shape != labels.shape or np.isnan(values).any():
            raise InputError(f"the cut {cut.name!r} must give one number, not NaN, for each of {len(seen)} events")
        labels = labels * (len(cut.boundaries) + 1) + np.digitize(values, cut.boundaries)
    return labels


def cut_migrations(cuts: Sequence[Cut]) -> tuple[ClassMigration, ...]:
    coordinates = np.array(list(product(*(np.linspace(0, 1, len(cut.boundaries) + 1) for cut in cuts)))).T
    migrations = []
    for (cut, along), (sign, species) in product(zip(cuts, coordinates, strict=True), _SIGNS.items()):
        name, place = f"{cut.name}_migration", tuple(along.tolist())
        migrations += [
            ClassMigration(f"{name}_{sign}", cut.migration, species, place),
            ClassMigration(f"{name}_{sign}_tilt", cut.migration, species, place, is_tilt=True),
            ClassMigration(f"{name}_{species[0]}", cut.migration * _ELECTRON_PART, species[:1], place),
        ]
    return tuple(each for each in migrations if each.error)


def default_migrations(names: Sequence[str], error: float = DEFAULT_MIGRATION) -> tuple[ClassMigration, ...]:
    """For classes in no known order: each one's share of neutrinos, and of antineutrinos, is uncertain by itself."""
    return tuple(
        ClassMigration(
            f"class{number}_migration_{sign}", error, species, tuple(float(other == name) for other in names)
        )
        for number, name in enumerate(names, start=1)
        if len(names) > 1 and error
        for sign, species in _SIGNS.items()
    )
