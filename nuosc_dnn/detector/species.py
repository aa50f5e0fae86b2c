"""What each PDG code is to the detector."""

from functools import cache

from particle import PDGID, InvalidParticle, Particle, ParticleNotFound

from nuosc_dnn.core.errors import InputError

# The kinds of particle that the detector tells apart. Those up to HYPERON can be reconstructed.
MUON, ELECTRON, PHOTON, PION, KAON, PROTON, NEUTRON, HYPERON, NEUTRAL_PION, INVISIBLE = range(10)
EITHER_LEPTON = -1  # stands for an event's lepton while no selection has decided which it is
# The name and the PDG code under which each of those kinds appears in the list of reconstructed particles.
RECONSTRUCTED = {
    "muon": 13,
    "electron": 11,
    "photon": 22,
    "pion": 211,
    "kaon": 321,
    "proton": 2212,
    "neutron": 2112,
    "hyperon": 3122,
}

_KINDS = {
    11: ELECTRON,
    13: MUON,
    22: PHOTON,
    111: NEUTRAL_PION,
    211: PION,
    2112: NEUTRON,
    2212: PROTON,
}
_HEAVIEST_FRAGMENT = 4  # nucleons; a nucleus up to helium leaves a track as a proton does, and a heavier one none

# The package `particle` loads its table when it is first used, and a second thread could find it half filled.
Particle.all()


def _kind(code: PDGID) -> int:
    if code in _KINDS:
        return _KINDS[code]
    if code.is_nucleus:
        return PROTON if code.A <= _HEAVIEST_FRAGMENT else INVISIBLE
    if code.is_baryon:
        return HYPERON
    return KAON if code.is_meson else INVISIBLE


@cache
def kind_and_mass(code: int) -> tuple[int, float]:
    """The kind of particle that a PDG code is to the detector, and its mass in GeV.

    An antiparticle is of the same kind as its particle, since there is no magnetic field.
    """
    if (kind := _kind(PDGID(abs(code)))) == INVISIBLE:
        return kind, 0.0
    try:
        mass = Particle.from_pdgid(abs(code)).mass
    except (ParticleNotFound, InvalidParticle):
        mass = None
    if mass is None:
        raise InputError(f"the events hold a particle of unknown mass, PDG code {code}. Let the generator decay it")
    return kind, mass / 1000
