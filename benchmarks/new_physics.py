"""An NSI profile and a sterile contour here and in GLoBES with its engine snu, one thread each, in CPU seconds.

python benchmarks/new_physics.py LIBSNU.so [DEFINITION.glb]

LIBSNU.so is snu.c of GLoBES's tools, built as a shared library with GLoBES 3.2.18's matter constant, 7.63247e-14.
Both sides stay in the normal ordering. GLoBES makes local fits from both octants and from two values of each phase,
at a few points, and its time is scaled up. It leaves neutral currents unoscillated and does not average fast
oscillations, so its χ² for the sterile neutrino differs from ours. The last row is one call of ``nd.Likelihood``
against ``glbChiSys``.
"""

import math
import os
import sys
import warnings
from ctypes import CDLL, RTLD_GLOBAL, byref, c_char, c_double, c_int, c_void_p
from itertools import product
from pathlib import Path
from time import process_time

import numpy as np
from against_globes import BUILT_IN, timed

import nuosc_dnn as nd
from globes_bridge.link.library import find_library
from nuosc_dnn.core.result import Table

SNU_NAMES = {
    **{f"theta{pair}": f"TH{pair}" for pair in (12, 13, 23, 24)},
    **{f"dm{pair}": f"DM{pair}" for pair in (21, 31, 41)},
    **{"delta_cp": "DELTA_0", "eps_emu": "ABS_EPS_M_EMU", "phi_emu": "ARG_EPS_M_EMU"},
}
# The order of the rotations, and which phase each carries.
ROTATIONS = {
    3: ([2, 3, 1, 3, 1, 2], [-1, 0, -1]),
    4: ([3, 4, 2, 4, 1, 4, 2, 3, 1, 3, 1, 2], [-1, 2, 1, -1, 0, -1]),
}
ALL, POWELL, SAMPLED = -1, 1, 4


class Snu:
    """libglobes in this process, with snu as its engine."""

    is_started = False

    def __init__(self, library: str, definition: Path, flavours: int, experiment: nd.Experiment) -> None:
        self.c = c = CDLL(find_library(), RTLD_GLOBAL)
        snu, self.count = CDLL(library), 6 * flavours**2 - flavours
        c.glbAllocParams.restype = c.glbAllocProjection.restype = c_void_p
        c.glbChiNP.restype = c.glbChiSys.restype = c_double
        os.chdir(definition.parent)
        if not Snu.is_started:  # a second start would free everything twice at the exit
            c.glbInit(b"GLoBES")
            Snu.is_started = True
        c.glbSelectMinimizer(POWELL)
        snu.snu_init_probability_engine(flavours, *((c_int * len(each))(*each) for each in ROTATIONS[flavours]))
        functions = snu.snu_probability_matrix, snu.snu_set_oscillation_parameters, snu.snu_get_oscillation_parameters
        c.glbRegisterProbabilityEngine(self.count, *functions, None)
        self.names = [each.value.decode() for each in (c_char * 64 * self.count).in_dll(snu, "snu_param_strings")]
        c.glbClearExperimentList()
        known = byref(c_void_p.in_dll(c, "glb_experiment_list")), byref(c_int.in_dll(c, "glb_num_of_exps"))
        c.glbInitExperiment(os.fsencode(definition.name), *known)
        self.truth = nd.Parameters.among(experiment.truth.as_dict()).as_dict()
        c.glbSetOscillationParameters(self.vector(self.truth))
        c.glbSetRates()
        c.glbSetCentralValues(self.vector(self.truth))
        c.glbSetInputErrors(self.vector(dict(experiment.priors), experiment.priors["density_scale"]))

    def vector(self, values: dict[str, float], density: float = 1.0) -> c_void_p:
        vector, named = c_void_p(self.c.glbAllocParams()), {SNU_NAMES.get(key): x for key, x in values.items()}
        for index, name in enumerate(self.names):
            self.c.glbSetOscParams(vector, c_double(named.get(name, 0.0)), index)
        self.c.glbSetDensityParams(vector, c_double(density), ALL)
        return vector

    def lowest(self, fixed: dict[str, float], phases: list[str]) -> float:
        projection, free = c_void_p(self.c.glbAllocProjection()), [SNU_NAMES[each] for each in (*self.truth, *phases)]
        for index, name in enumerate(self.names):
            self.c.glbSetProjectionFlag(projection, int(name in free), index)
        self.c.glbSetDensityProjectionFlag(projection, 1, ALL)
        self.c.glbSetProjection(projection)
        choices = {"theta23": (self.truth["theta23"], math.pi / 2 - self.truth["theta23"])}
        choices |= dict.fromkeys(("delta_cp", *phases), (-math.pi / 2, math.pi / 2))
        starts = (self.truth | fixed | dict(zip(choices, each, strict=True)) for each in product(*choices.values()))
        return min(self.c.glbChiNP(self.vector(start), None, ALL) for start in starts)


def compared(title: str, scan: object, snu: Snu, axes: dict[str, np.ndarray], phases: list[str]) -> list[str]:
    result, ours = timed(scan)
    points = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    chosen, start = np.random.default_rng(0).choice(len(points), SAMPLED, replace=False), process_time()
    chi2 = np.array([snu.lowest(points[index], phases) for index in chosen])
    theirs = (process_time() - start) * len(points) / SAMPLED
    pairs = "  ".join(f"{a:.3f}|{b:.3f}" for a, b in zip(result.chi2.ravel()[chosen], chi2, strict=True))
    return [title, f"{ours:.3g}", f"{theirs:.3g}", f"{theirs / ours:.0f}", pairs]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    library, path = str(Path(sys.argv[1]).resolve()), Path(sys.argv[2]).resolve() if sys.argv[2:] else BUILT_IN
    standard, one = nd.load_experiment(path).with_bounds(ordering="normal"), nd.Compute(threads=1)
    nsi, sterile = standard.with_physics("nsi").with_free("phi_emu"), standard.with_physics("sterile")
    line = {"eps_emu": np.linspace(0, 0.1, 21)}
    grid = {"theta24": np.geomspace(0.02, 0.3, 21), "dm41": np.geomspace(1e-4, 100, 21)}
    snu = Snu(library, path, 3, nsi)
    rows = [
        compared(
            "ε_eμ, 21 points", lambda: nd.profile(nsi, "eps_emu", *line.values(), compute=one), snu, line, ["phi_emu"]
        )
    ]
    cost, angles = nd.Likelihood(nsi), np.linspace(0.8, 0.9, 50).tolist()
    ours = timed(lambda: [cost(theta23=angle) for angle in angles])[1] / len(angles)
    theirs = timed(lambda: [snu.c.glbChiSys(snu.vector(snu.truth | {"theta23": x}), ALL, ALL) for x in angles])[
        1
    ] / len(angles)
    call = ["one χ², with NSI", f"{ours:.3g}", f"{theirs:.3g}", f"{theirs / ours:.0f}", ""]
    snu = Snu(library, path, 4, sterile)
    rows.append(
        compared("θ24–Δm²41, 21 × 21", lambda: nd.contour(sterile, *grid, *grid.values(), compute=one), snu, grid, [])
    )
    print(Table(path.name, ("scan", "ours [s]", "GLoBES [s]", "ratio", "χ², ours|GLoBES's"), [*rows, call]))
