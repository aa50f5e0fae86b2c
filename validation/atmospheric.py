"""The figures of docs/atmospheric.md that no single command gives: those with a beam, and those on a finer grid.

python validation/atmospheric.py
"""

from dataclasses import replace

import nuosc_dnn as nd
from nuosc_dnn.fit.model import FitModel
from nuosc_dnn.sensitivity.figures import figure


def figures(experiment: nd.Experiment, *names: str) -> str:
    model = FitModel(experiment)
    return ", ".join(f"{name} {figure(name).displayed(figure(name).read(model).value):.4g}" for name in names)


def main() -> None:
    beam, sky = (nd.load_study(name).with_response("best") for name in ("dune", "atmospheric"))
    for name, experiment in (("beam", beam), ("beam and atmosphere", beam + sky)):
        print(name, figures(experiment, "octant", "cp_violation", "delta_cp", "theta23"), flush=True)
    for name, experiment in (("calorimetry", nd.load_experiment("atmospheric")), ("best", sky)):
        for fineness in (1.0, 2.0):
            known = experiment.with_known_response()
            changed = replace(known, setups=(replace(known.setups[0], fineness=fineness),))
            print(name, f"at fineness {fineness:g}:", figures(changed, "mass_ordering", "octant"), flush=True)


if __name__ == "__main__":
    main()
