"""Record an installed GLoBES's scans of the built-in experiment, for the tests, where degenerate minima compete.

python benchmarks/record_scans.py > tests/sensitivity/globes_scans.json
"""

import json
import math
import sys
from tempfile import TemporaryDirectory

import globes_scans

import nuosc_dnn as nd
from globes_bridge import Globes

CASES = [
    ({"theta23": "41deg", "delta_cp": "30deg"}, 1.0),
    ({"preset": "nufit-6.0-inverted"}, 1.0),
    ({"delta_cp": "100deg"}, 0.05),
    ({"preset": "nufit-5.2-inverted", "theta23": "43deg"}, 0.05),
]
DELTAS = [math.radians(degrees) for degrees in (-130, -45, 20, 90)]
PROFILES = {"theta23": [0.70, 0.785, 0.85], "delta_cp": [-2.0, 0.5, 2.5], "theta13": [0.13, 0.165]}

records = []
for truth, scale in CASES:
    experiment = nd.load_experiment(*sys.argv[1:], truth=truth, exposure_scale=scale)
    with TemporaryDirectory() as folder:
        globes = Globes(nd.write_aedl(experiment, folder))
        scans = {name: getattr(globes_scans, name)(experiment, DELTAS) for name in ("cp_violation", "mass_ordering")}
        scans |= {name: globes_scans.grid(experiment, **{name: values}) for name, values in PROFILES.items()}
        found = {
            name: {"values": PROFILES.get(name, DELTAS), "chi2": globes_scans.run(globes, points)[0]}
            for name, points in scans.items()
        }
    records.append({"truth": truth, "exposure_scale": scale, "scans": found})
print(json.dumps(records))
