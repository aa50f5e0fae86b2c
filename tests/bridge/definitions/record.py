"""Record an installed GLoBES's answers for the definitions in this folder, and for the built-in experiment."""

import json
from pathlib import Path

import nuosc_dnn
from globes_bridge import Globes

HERE = Path(__file__).parent
TRUTH = {"theta12": 0.59, "theta13": 0.15, "theta23": 0.866, "delta_cp": -1.2, "dm21": 7.39e-5, "dm31": 2.525e-3}
POINTS = [
    TRUTH | {"theta12": 0.61, "theta23": 0.85, "delta_cp": -0.7, "dm21": 7.5e-5},
    TRUTH | {"theta13": 0.145, "delta_cp": 1.0, "dm21": 7.1e-5, "dm31": 2.48e-3},
    TRUTH | {"theta12": 0.55, "theta23": 0.72, "dm31": -2.45e-3},
]
VARIABLES = {"stored_beams": {"BASELINE": 11000.0}}

for path in [*HERE.glob("*.glb"), Path(nuosc_dnn.__file__).parent / "data/dune/dune.glb"]:
    variables = VARIABLES.get(path.stem, {})
    answers = Globes(path, variables).evaluate(TRUTH, POINTS)
    del answers["cpu_seconds"]
    text = json.dumps({"globes": "3.2.18", "file": path.name, "variables": variables} | answers)
    rounded = json.loads(text, parse_float=lambda number: float(f"{float(number):.10g}"))
    (HERE / f"{path.stem}.json").write_text(json.dumps(rounded) + "\n")
