"""What each PDG code is to the detector."""

from functools import cache

from particle import PDGID, InvalidParticle, Particle, ParticleNotFound

from nuosc_dnn.core.errors import InputError

# What a particle is to the detector. Up to HYPERON these are rows of the performance table.
MUON, ELECTRON, PHOTON, PION, KAON, PROTON, NEUTRON, HYPERON, NEUTRAL_PION, INVISIBLE = range(10)
EITHER_LEPTON = -1  # an event's lepton while no selection has decided on it
# The name and the PDG code under which each of those rows appears in the list of reconstructed particles.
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
_HEAVIEST_FRAGMENT = 4

# `particle` loads its table on first use, and a second thread would meanwhile find it incomplete.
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
    """The mass is in GeV. Antiparticles are as their particles: there is no charge identification."""
    if (kind := _kind(PDGID(abs(code)))) == INVISIBLE:
        return kind, 0.0
    try:
        mass = Particle.from_pdgid(abs(code)).mass
    except (ParticleNotFound, InvalidParticle):
        mass = None
    if mass is None:
        raise InputError(f"the events hold a particle of unknown mass, PDG code {code}. Let the generator decay it")
    return kind, mass / 1000
