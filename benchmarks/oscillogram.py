"""An oscillogram of 200 × 200 points here, in NuFast-Earth and in jaxnu, through the same shells, in CPU seconds.

python benchmarks/oscillogram.py NUFAST_EARTH_FOLDER PYTHON_WITH_JAXNU

NuFast-Earth is compiled with g++ -O3 -march=native -ffast-math, and keeps its paths between calls. Each call has
another Δm²31 and gives all nine probabilities. The best of several counts.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import process_time

import numpy as np

import nuosc_dnn as nd
from nuosc_dnn.core.result import Table

ENERGIES, COSINES = np.geomspace(1, 20, 200), np.linspace(-1, 1, 200)
EARTH, TRUTH = nd.Earth.prem(), nd.Parameters()

NUFAST = """
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <ctime>
#include "NuFastEarth.h"
using namespace NuFast;
struct Shells : Earth_Density {
    std::vector<double> electrons = {%(electrons)s};
    Shells() { discontinuities = {%(radii)s}; n_discontinuities = electrons.size(); constant_shells = true; }
    double rhoYe(double r) {
        for (int i = 0; i < n_discontinuities; i++) if (r < discontinuities[i]) return electrons[i];
        return 0;
    }
};
int main() {
    double x[] = {%(truth)s}, best = 1e9;
    Shells earth; Probability_Engine engine; std::vector<std::vector<Matrix3r>> found;
    engine.Set_Oscillation_Parameters(pow(sin(x[0]), 2), pow(sin(x[1]), 2), pow(sin(x[2]), 2), x[3], x[4], x[5], true);
    engine.Set_Earth(0, &earth); engine.Set_Production_Height(15);
    engine.Set_Spectra({%(energies)s}, {%(cosines)s});
    for (int run = 9; run >= 0; run--) {
        clock_t start = clock();
        engine.Set_Dmsq31(x[5] + 1e-6 * run); found = engine.Get_Probabilities();
        best = std::min(best, double(clock() - start) / CLOCKS_PER_SEC);
    }
    printf("%%g\\n", best);
    for (int c = 0; c < 200; c++) for (int e = 0; e < 200; e++) printf("%%.15g\\n", found[e][c].arr[1][0]);
}
"""
JAXNU = """
import time, jax, jax.numpy as jnp, jaxnu
from jaxnu.earth import LayeredEarth
x, energies, cosines = [%(truth)s], jnp.array([%(energies)s]), jnp.array([%(cosines)s])
earth = LayeredEarth(jnp.array([%(radii)s]), jnp.array([%(densities)s]), jnp.array([%(fractions)s]))
@jax.jit
def oscillogram(dm31):
    at = jaxnu.OscParams(theta12=x[0], theta13=x[1], theta23=x[2], deltacp=x[3], dm21=x[4], dm31=dm31)
    return jaxnu.probability_earth(at, energies, cosines, h_atm_km=15.0, earth_model=earth)
times = []
for run in (2, 1, 0):
    start, found = time.process_time(), oscillogram(x[5] + 1e-6 * run).block_until_ready()
    times.append(time.process_time() - start)
print(min(times), *found[..., 0, 1].ravel().tolist())
"""


def ours() -> tuple[float, np.ndarray]:
    times = []
    for run in range(9, -1, -1):
        start = process_time()
        found = nd.oscillogram(TRUTH.updated({"dm31": TRUTH.dm31 + 1e-6 * run}), ENERGIES, COSINES, EARTH)
        times.append(process_time() - start)
    return min(times), found[..., 1, 0].ravel()


def main(nufast: Path, python: str) -> None:
    arrays = {"truth": TRUTH.as_array(), "energies": ENERGIES, "cosines": COSINES, "radii": EARTH.radii}
    arrays |= {"densities": EARTH.densities, "fractions": EARTH.electron_fractions}
    arrays["electrons"] = EARTH.densities * EARTH.electron_fractions
    values = {name: ", ".join(map(repr, each.tolist())) for name, each in arrays.items()}
    with tempfile.TemporaryDirectory() as scratch:
        source, program = Path(scratch, "main.cpp"), Path(scratch, "main")
        source.write_text(NUFAST % values)
        sources = [each for each in (nufast / "src").glob("*.cpp") if each.name != "main.cpp"]
        flags = "-O3", "-march=native", "-ffast-math", "-std=c++17", "-I", nufast / "include"
        subprocess.run(["g++", *flags, source, *sources, "-o", program], check=True)
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        commands = {"NuFast-Earth": [program], "jaxnu": [python, "-c", JAXNU % values]}
        printed = {name: subprocess.check_output(command).split() for name, command in commands.items()}
    seconds, found = ours()
    rows = [("nuosc-dnn", f"{1e3 * seconds:.1f}", "1", "0")]
    for name, words in printed.items():
        theirs, difference = float(words[0]), np.abs(np.array(words[1:], float) - found).max()
        rows.append((name, f"{1e3 * theirs:.1f}", f"{theirs / seconds:.1f}", f"{difference:.1e}"))
    print(Table("Oscillogram", ("program", "ms", "ratio", "largest difference of P(νμ → νe)"), rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
