"""What the shipped network gains for the limits on new physics: the table in docs/new_physics.md.

python validation/new_physics_limits.py DUNE_GLoBES.glb
"""

import sys

import nuosc_dnn as nd
from nuosc_dnn.core.result import Table
from nuosc_dnn.sensitivity.figures import figure

tdr = nd.load_experiment(sys.argv[1])
responses = {name: nd.response(name) for name in ("calorimetric_classes", "best")}
cases = [
    ("eps_emu", "φ_eμ floats", tdr.with_physics("nsi").with_free("phi_emu")),
    ("eps_etau", "φ_eτ floats", tdr.with_physics("nsi").with_free("phi_etau")),
    *(("theta24", f"Δm²41 = {dm41} eV²", tdr.with_physics("sterile", dm41=dm41)) for dm41 in (0.01, 1)),
]
rows = []
for name, setting, experiment in cases:
    known = {key: experiment.with_response(each).with_known_response() for key, each in responses.items()}
    gains = [each[name] for each in nd.compare(experiment, known, figures=[name]).gains.values()]
    limits = (figure(name).displayed(value) for value in (gains[-1].baseline_value, gains[-1].value))
    cells = ("–" if each.gain is None else f"{100 * each.gain:+.1f} ± {100 * each.gain_error:.1f}" for each in gains)
    rows.append([figure(name).title, setting, *(f"{limit:.3g}" for limit in limits), *cells])
header = ("figure", "with", "the TDR's", "best's", *(f"gain of {name} [%]" for name in responses))
print(Table("With the responses known", header, rows))
