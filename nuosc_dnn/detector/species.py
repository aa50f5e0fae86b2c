"""What each PDG code is to the detector."""

from functools import cache

from particle import PDGID, InvalidParticle, Particle, ParticleNotFound

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.detector import kernel

_KINDS = {
    11: kernel.ELECTRON,
    13: kernel.MUON,
    22: kernel.PHOTON,
    111: kernel.NEUTRAL_PION,
    211: kernel.PION,
    2112: kernel.NEUTRON,
    2212: kernel.PROTON,
}
_HEAVIEST_FRAGMENT = 4

# `particle` loads its table on first use, and a second thread would meanwhile find it incomplete.
Particle.all()


def _kind(code: PDGID) -> int:
    if code in _KINDS:
        return _KINDS[code]
    if code.is_nucleus:
        return kernel.PROTON if code.A <= _HEAVIEST_FRAGMENT else kernel.INVISIBLE
    if code.is_baryon:
        return kernel.HYPERON
    return kernel.KAON if code.is_meson else kernel.INVISIBLE


@cache
def kind_and_mass(code: int) -> tuple[int, float]:
    """The mass is in GeV. Antiparticles are as their particles: there is no charge identification."""
    if (kind := _kind(PDGID(abs(code)))) == kernel.INVISIBLE:
        return kind, 0.0
    try:
        mass = Particle.from_pdgid(abs(code)).mass
    except (ParticleNotFound, InvalidParticle):
        mass = None
    if mass is None:
        raise InputError(f"the events hold a particle of unknown mass, PDG code {code}. Let the generator decay it")
    return kind, mass / 1000
