"""Options that are the same for all species, or given for each."""

from collections.abc import Mapping
from typing import Any

import nuosc_dnn as nd

SPECIES = ("nue", "nuebar", "numu", "numubar")


def by_species(option: str, given: Any) -> dict[str, Any]:
    """What is given for a neutrino holds for its antineutrino too, unless that has its own."""
    if not isinstance(given, Mapping):
        return dict.fromkeys(SPECIES, given)
    own = {str(name).lower(): value for name, value in given.items()}
    if not own or own.keys() - set(SPECIES):
        raise nd.InputError(f"{option}: the species are {', '.join(SPECIES)}, not {', '.join(own) or 'none'}")
    found = {species: own.get(species, own.get(species.removesuffix("bar"))) for species in SPECIES}
    return {species: value for species, value in found.items() if value is not None}
