"""Sensitivity curves with and without the network: python sensitivity_curves.py [EXPERIMENT]"""

import sys

import matplotlib.pyplot as plt

import nuosc_dnn as nd

dune = nd.load_experiment(*sys.argv[1:])
experiments = {"Baseline: standard": dune, "Network": dune.with_response(nd.response("dnn"))}

curves = {name: nd.cp_violation(experiment) for name, experiment in experiments.items()}
for name, curve in curves.items():
    print(f"{name}: CP violation above 5σ for {curve.fraction_above[5]:.0%} of δCP")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
nd.plots.significance(curves, left)
nd.plots.against_exposure({name: nd.against_exposure(each, "dm31") for name, each in experiments.items()}, ax=right)
figure.savefig("sensitivity_curves.png")
