"""DUNE's limit on a Lorentz-violating term in the Hamiltonian, and what a better reconstruction is worth for it."""

import numpy as np

import nuosc_dnn as nd


def cpt_odd(p, energy, potential, antineutrino):
    """The isotropic coefficient a_eμ of the Standard-Model Extension, in units of 10⁻²³ GeV."""
    a = p["a_emu"] * 1e-14 * np.exp(1j * p["phi_a"])  # in eV
    term = np.array([[0, a, 0], [np.conj(a), 0, 0], [0, 0, 0]])
    return -term.conj() if antineutrino else term


parameters = [nd.Parameter("a_emu", phase="phi_a"), nd.Parameter("phi_a", period=2 * np.pi)]
lorentz = nd.Physics.from_hamiltonian("lorentz", parameters, cpt_odd)
dune = nd.load_experiment("dune").with_physics(lorentz).with_free("phi_a").with_bounds(ordering="normal")

print(nd.profile(dune, "a_emu", [0, 0.25, 0.5, 0.75, 1]))
print(nd.compare(dune, {"5% resolution": nd.response("gaussian", resolution=0.05)}, figures=["a_emu_limit"]))
