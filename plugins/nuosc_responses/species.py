"""Options that are the same for all species, or given for each."""

from collections.abc import Mapping
from typing import Any

import nuosc_dnn as nd

SPECIES = ("nue", "nuebar", "numu", "numubar")


def by_species(option: str, given: Any) -> dict[str, Any]:
    """Give an option's value for each species. A neutrino's holds for its antineutrino too, unless that has one."""
    if not isinstance(given, Mapping):
        return dict.fromkeys(SPECIES, given)
    own = {str(name).lower(): value for name, value in given.items()}
    if not own or own.keys() - set(SPECIES):
        raise nd.InputError(f"{option}: the species are {', '.join(SPECIES)}, not {', '.join(own) or 'none'}")
    found = {species: own.get(species, own.get(species.removesuffix("bar"))) for species in SPECIES}
    return {species: value for species, value in found.items() if value is not None}
