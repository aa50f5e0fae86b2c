"""A joint fit to T2K's and NOvA's data with a reactor prior, in each ordering, beside the collaborations' result.

    python examples/t2k_nova.py FOLDER

FOLDER holds the definitions of github.com/WeiMXi/LED, in its folders T2K_2303.03222 and NOvA_2025.04361. They are
not the collaborations' own, and their data are read from the published figures.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import nuosc_dnn as nd

# T2K and NOvA, Nature 646, 818 (2025): Δm²32 in 10⁻³ eV², and the 3σ credible interval of δCP / π.
PUBLISHED = {"normal": ("+2.43 -0.03 +0.04", "-1.38 to 0.30"), "inverted": ("-2.48 -0.04 +0.03", "-0.92 to -0.04")}

# The author's ChiT2K has a norm and a tilt like GLoBES's own function. NOvA's peripheral samples come without data.
STAND_INS = {"ChiT2K": "chiSpectrumTilt", "chiPeripheral": "chiZero"}

folder = Path(sys.argv[1])
files = sorted([*folder.rglob("T2K_2303.03222/T2K_*_2023.glb"), *folder.rglob("NOvA_2025.04361/NOvA_FD_*.glb")])
parts = [nd.load_experiment(file, search_path=[file.parents[1]], chi_functions=STAND_INS) for file in files]
joint = nd.combine(parts).with_priors(
    sin2_2theta13=(0.0851, 0.0024),  # Daya Bay
    sin2_theta12=(0.307, 0.013),  # solar neutrinos and KamLAND
    dm21=(7.53e-5, 0.18e-5),
)
print(nd.fit(joint), end="\n\n")

phases, curves = np.linspace(-1.5 * np.pi, 0.5 * np.pi, 201), {}
for ordering, sign in ("normal", 1), ("inverted", -1):
    held = joint.with_bounds(ordering=ordering)
    splitting = nd.profile(held, "dm32", sign * np.linspace(2.3e-3, 2.7e-3, 201))
    best, inside = 1e3 * splitting.values[splitting.chi2.argmin()], 1e3 * splitting.values[splitting.chi2 < 1]
    curves[ordering] = nd.profile(held, "delta_cp", phases)
    allowed = phases[curves[ordering].chi2 < 9] / np.pi
    print(f"{ordering} ordering: χ² = {nd.fit(held).chi2:.2f}")
    ours = f"{best:+.2f} {inside.min() - best:+.2f} {inside.max() - best:+.2f}"
    print(f"  Δm²32 [10⁻³ eV²]  {ours}   published: {PUBLISHED[ordering][0]}")
    print(f"  δCP / π at 3σ     {allowed.min():.2f} to {allowed.max():.2f}      published: {PUBLISHED[ordering][1]}")

nd.plots.profile(curves)
plt.savefig("t2k_nova.png", dpi=150)
