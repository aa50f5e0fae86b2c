"""Event classes trained on the information that the fit draws from them, beside the shipped cuts.

python validation/trained_classes.py TDR.glb EVENTS_FOLDER

A small network turns what `best` predicts of an event into soft classes. It is trained to raise the Δχ² of a
linearised fit, on NuWro's training files. Its classes are then judged by the real fit, on the wide files.
"""

import numpy as np
import torch
import typer
from published import WIDE, Samples, Tdr, percent, show

import globes_bridge
import nuosc_dnn as nd
from nuosc_responses.dnn import RESOLUTION, SIGN

CLASSES, STEPS = 15, 200
RECO_EDGES = np.concatenate([np.arange(0.5, 4, 0.125), np.arange(4, 6, 0.5), [6, 8]])
# Each test's weight in the objective, its truth, and the hypothesis that it is to exclude.
TESTS = [
    *((0.2, {"delta_cp": -np.pi / 2}, {"delta_cp": other}) for other in (0, np.pi)),
    *((0.15, {"delta_cp": -np.pi / 4}, {"delta_cp": other}) for other in (0, np.pi)),
    (0.3, {"theta23": np.radians(40)}, {"theta23": np.radians(45.7)}),
]
# The parameters that are profiled unless they are tested: θ13 with its prior, and the others nearly free.
PRIORS = {"theta13": 0.00225, "theta23": 0.03, "dm31": 9e-5}
NORMALISATIONS = (0.02, 0.02, 0.05, 0.05)


def summary(seen: nd.Observables, estimate: nd.Estimate) -> torch.Tensor:
    """The inputs of the classes, each of order one."""
    spans = [np.abs(estimate.density.quantile(share) / estimate.energy - 1) for share in (0.05, 0.16, 0.84, 0.95)]
    score = estimate.antineutrino_score.clip(0.01, 0.99)
    columns = [np.log(estimate.energy / 2), np.log(score / (1 - score)), *(2 * np.log(5 * x + 0.01) for x in spans)]
    return torch.tensor(np.column_stack([*columns, 2.0 * seen.is_muon - 1, seen.is_contained]), dtype=torch.float32)


def selected_signal(detector: globes_bridge.Detector, parameters: nd.Parameters) -> torch.Tensor:
    """Selected events by rule, sign and true energy."""
    energies, found = detector.sampling_centers, np.zeros((len(detector.rules), 2, len(detector.sampling_centers)))
    scale = np.diff(detector.sampling_edges) * detector.target_mass / detector.baseline**2
    for place, rule in enumerate(detector.rules):
        for channel in (term.channel for term in rule.signal):
            side, path = int(channel.sign < 0), (energies, detector.lengths, detector.densities)
            probability = nd.probabilities(parameters, *path, antineutrino=bool(side))[
                :, channel.initial, channel.final
            ]
            rate = (
                channel.flux.at(energies)[side, channel.initial]
                * channel.cross_section.at(energies)[side, channel.final]
            )
            found[place, side] += scale * rate * probability * (channel.post_efficiency @ channel.smearing.matrix)
    return torch.tensor(found, dtype=torch.float32)


class LinearisedFit:
    """The weighted sum of ln Δχ² over the tests, as a differentiable function of each event's share in each class."""

    def __init__(self, tdr: Tdr, events: nd.Events, reconstructed: np.ndarray) -> None:
        experiment, (detector,) = nd.load_experiment(tdr), globes_bridge.read(tdr).detectors
        self.templates = []
        for _, truth, hypothesis in TESTS:
            tested = experiment.truth.updated(hypothesis)
            steps = [{name: getattr(tested, name) + step} for name, step in PRIORS.items() if name not in hypothesis]
            points = [experiment.truth.updated(truth), tested, *map(tested.updated, steps)]
            self.templates.append(torch.stack([selected_signal(detector, point) for point in points]))
        totals = (np.append(0, rule.background.cumsum()) for rule in nd.rates(experiment).detectors[0].rules)
        rebinned = [np.diff(np.interp(RECO_EDGES, detector.bin_edges, total)) for total in totals]
        self.background = torch.tensor(np.array(rebinned), dtype=torch.float32)[..., None]
        self.shape = (2, 2, len(detector.sampling_centers), len(RECO_EDGES) + 1)
        true_bin = np.digitize(events.energy, detector.sampling_edges) - 1
        column = np.ravel_multi_index((np.abs(events.neutrino) == 14, events.neutrino < 0, true_bin), self.shape[:3])
        self.cell = torch.tensor(column * self.shape[3] + np.digitize(reconstructed, RECO_EDGES))
        self.weight = torch.tensor(1 / np.bincount(column)[column], dtype=torch.float32)[:, None]

    def __call__(self, shares: torch.Tensor) -> torch.Tensor:
        migration = torch.zeros(np.prod(self.shape), CLASSES).index_add(0, self.cell, shares * self.weight)
        # The TDR has two rules of electrons, and then two of muons.
        migration, objective = migration.view(*self.shape, CLASSES)[[0, 0, 1, 1], :, :, 1:-1], torch.zeros(())
        for (weight, _, _), templates in zip(TESTS, self.templates, strict=True):
            data, model, *stepped = torch.einsum("prst,rstbc->prbc", templates, migration) + 1e-6
            background = self.background * data / data.sum(-1, keepdim=True)
            one_rule = torch.eye(4)[:, :, None, None]
            changes = [
                *(each - model for each in stepped),
                *(torch.diag(torch.tensor(NORMALISATIONS))[:, :, None, None] * model),
            ]
            changes += [*(0.05 * one_rule * background)]
            error = ((data + background).sqrt() + (model + background).sqrt()) / 2
            residual, slopes = ((data - model) / error).ravel(), (torch.stack(changes) / error).flatten(1)
            pulls = slopes @ residual
            absorbed = pulls @ torch.linalg.solve(slopes @ slopes.T + torch.eye(len(slopes)), pulls)
            objective = objective + weight * (residual @ residual - absorbed).log()
        return objective


def train_classes(tdr: Tdr, events: nd.Events) -> nd.Cut:
    torch.manual_seed(0)
    seen = nd.observe(events)
    estimate = nd.load_model("best")(seen)
    fit, inputs = LinearisedFit(tdr, events, estimate.energy), summary(seen, estimate)
    head = torch.nn.Sequential(torch.nn.Linear(inputs.shape[1], 32), torch.nn.SiLU(), torch.nn.Linear(32, CLASSES))
    optimiser = torch.optim.Adam(head.parameters(), betas=(0.9, 0.95), maximize=True)
    for progress in np.arange(STEPS) / STEPS:
        optimiser.param_groups[0]["lr"] = 0.06 * (1 - progress)
        optimiser.zero_grad()
        # The classes harden as the training goes on.
        fit((head(inputs) * (1 + 3 * progress)).softmax(1)).backward()
        optimiser.step()

    def label(seen: nd.Observables, estimate: nd.Estimate) -> np.ndarray:
        return head(summary(seen, estimate)).argmax(1).numpy()

    return nd.Cut("trained", label, tuple(range(1, CLASSES)))


def main(tdr: Tdr, samples: Samples) -> None:
    trained = train_classes(tdr, nd.read_events(samples / "nuwro_*_train.root"))
    choices = {"none": [], "resolution": [RESOLUTION], "sign": [SIGN], "both": [RESOLUTION, SIGN], "trained": [trained]}
    responses = {name: nd.response_from_estimator("best", samples / WIDE, cuts=cuts) for name, cuts in choices.items()}
    figures = ["cp_violation", "non_maximal", "dm31"]
    found = nd.compare(nd.load_experiment(tdr), responses, figures=figures).gains
    rows = {name: [percent(own[key].gain_without_class_systematics) for key in figures] for name, own in found.items()}
    show("Gain of best's classes over the TDR, with the response known [%]", figures, rows)


if __name__ == "__main__":
    typer.run(main)
