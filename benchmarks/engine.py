"""How the engine scales with threads and with bins, and the time for one energy's probabilities.

python benchmarks/engine.py
"""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import repeat

import numpy as np

import nuosc_dnn as nd

DATA = Path(nd.__file__).parent / "data/dune"
BEAM = """%!GLoBES
$target_mass = 40  $profiletype = 3  $lengthtab = {{1284.9}}  $densitytab = {{2.848}}
$emin = 0.5  $emax = 8  $bins = {bins}  $sampling_min = 0.4  $sampling_max = 10  $sampling_points = {points}
nuflux(#beam)< @flux_file = "flux_fhc.dat"  @time = 6.5  @power = 1.2  @norm = 1e6 >
cross(#cc)< @cross_file = "xsec_cc.dat" >
energy(#smear)< @type = 1  @sigma_e = {{0.15, 0, 0}} >
channel(#e)< @channel = #beam : + : m : e : #cc : #smear >
channel(#beam_e)< @channel = #beam : + : e : e : #cc : #smear >
channel(#mu)< @channel = #beam : + : m : m : #cc : #smear >
rule(#appear)< @signal = 1@#e  @background = 1@#beam_e  {chi} >
rule(#disappear)< @signal = 1@#mu  @background = 0.01@#beam_e  {chi} >
"""
CHI = '@sys_on_function = "chiSpectrumTilt" @sys_on_errors = {0.05, 0.01, 0.1, 0.01} @sys_off_function = "chiZero"'


def seconds(work: Callable[[], object]) -> float:
    return min(repeat(work, number=1, repeat=5))


def threads() -> None:
    dune = nd.load_experiment()
    one, two = (seconds(lambda n=n: nd.mass_ordering(dune, 1000, compute=nd.Compute(n))) for n in (1, 2))
    print(f"1,000 points of the mass ordering: {one:.2f} s on one thread, {one / two:.2f} times as fast on two")


def curve_seconds(bins: int, points: int) -> float:
    with TemporaryDirectory() as folder:
        file = Path(folder) / "beam.glb"
        file.write_text(BEAM.format(bins=bins, points=points, chi=CHI), encoding="utf-8")
        experiment = nd.load_experiment(file, search_path=[DATA])
    return seconds(lambda: nd.cp_violation(experiment, compute=nd.Compute(1)))


def grids() -> None:
    plain = curve_seconds(50, 50)
    print(f"CP-violation curve with 50 bins and 50 true energies: {1e3 * plain:.1f} ms")
    for bins, points in ((500, 50), (50, 500), (500, 500)):
        print(f"  with {bins} and {points}: {curve_seconds(bins, points) / plain:.1f} times as long")


def probabilities() -> None:
    for count in (100, 10_000, 1_000_000):
        energies = np.linspace(0.5, 8, count)
        each = seconds(lambda at=energies: nd.probabilities(nd.Parameters(), at, 1284.9, 2.848)) / count
        print(f"Nine probabilities, at {count:,} energies in one call: {1e9 * each:.0f} ns for each")


if __name__ == "__main__":
    threads()
    grids()
    probabilities()
