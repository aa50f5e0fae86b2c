"""The unit of a user's energies."""

from nuosc_dnn.core.errors import unknown_name

_PER_GEV = {"gev": 1, "mev": 1000}


def per_gev(unit: str) -> int:
    if unit.lower() not in _PER_GEV:
        raise unknown_name("unit", unit, ("GeV", "MeV"))
    return _PER_GEV[unit.lower()]
