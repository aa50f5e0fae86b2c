"""The sections on the networks, measured on events that they were not trained on."""

from collections import defaultdict
from itertools import product

import numpy as np

import nuosc_dnn as nd
from validation.inputs import BEAM, Inputs
from validation.page import Parts, percent, ranges, table

ESTIMATORS = ("calorimetric", "paper", "best")
DETECTORS = {
    "Realistic": nd.Detector.realistic(),
    "The paper's": nd.Detector.paper(),
    "The paper's, with the neutrons' energies": nd.Detector.paper("energy"),
    "The paper's, with their directions too": nd.Detector.paper("direction"),
}
BEAM_RANGE, EDGES = (0.5, 6), (0.2, 0.5, 1, 2, 4, 10, 20)
SCALE_EDGES = (0.75, 1.5, 2.5, 4, 6)


def _cells(values: np.ndarray, scale: float = 100) -> list[str]:
    return [f"{scale * value:z.1f}".replace("-", "−") for value in values]


def resolutions(inputs: Inputs) -> Parts:
    beam, generators, rows = nd.read_events(inputs.path(BEAM)), inputs.held_out(), {}
    (beam_range,), errors = ranges(BEAM_RANGE), []
    for (title, detector), name in product(DETECTORS.items(), ESTIMATORS):
        found = nd.evaluate(beam, name, detector, bins=BEAM_RANGE)
        rows[f"{title}: `{name}`"] = [*_cells(found.resolution), *_cells(found.half_width_68), percent(found.bias[0])]
        errors += [found.resolution_error, found.half_width_68_error, found.bias_error]
    yield (
        "Each table comes from `nd.evaluate`, on [events that no shipped network was trained "
        f"on](networks.md#the-shipped-models). The first is for NuWro's νμ of the beam at {beam_range} GeV, and its "
        f"errors are at most {100 * np.max(errors):.2f}. The network `paper` has this spectrum [as its "
        "prior](networks.md#the-two-methods), which narrows it here."
    )
    header = ["Detector and estimator", "Standard deviation", "68% half-width", "Bias"]
    yield table("E_reco/E_true − 1 [%]", header, rows)

    wide, rows = generators["NuWro"], {}
    for (code, species), name in product(((12, "νe"), (14, "νμ")), ("calorimetric", "best")):
        rows[f"{species}, `{name}`"] = _cells(nd.evaluate(wide[wide.neutrino == code], name, bins=EDGES).half_width_68)
    yield "The next three tables are for NuWro's events of a broad spectrum."
    yield table("68% half-width of E_reco/E_true [%]", ["True energy [GeV]", *ranges(EDGES)], rows)

    found = nd.evaluate(wide, "best", bins=EDGES)
    rows = {f"{level}% interval": _cells(getattr(found, f"coverage_{level}")) for level in (68, 95)}
    title = "How often the true energy lies in the interval that `best` predicts [%]"
    yield table(title, ["Estimated energy [GeV]", *ranges(EDGES)], rows)

    rows = {
        title: _cells(nd.evaluate(wide, name, atmospheric=True, bins=EDGES).angle_68, np.degrees(1))
        for name, title in (("calorimetric", "The sum of the visible momenta"), ("best", "`best`"))
    }
    title = "The angle to the true direction that holds 68% of atmospheric events [°]"
    yield table(title, ["True energy [GeV]", *ranges(EDGES)], rows)

    columns = {
        "half_width_68": "68% half-width",
        "bias": "Bias",
        "tagged_antineutrinos": "ν̄ with a score above 0.5",
        "tagged_neutrinos": "ν with a score above 0.5",
        "coverage_68": "In the 68% interval",
        "coverage_95": "In the 95% interval",
    }
    evaluations = {name: nd.evaluate(events, "best", bins=BEAM_RANGE) for name, events in generators.items()}
    rows = {name: _cells(np.concatenate([getattr(x, key) for key in columns])) for name, x in evaluations.items()}
    yield table(f"`best` on each generator, at {beam_range} GeV [%]", ["", *columns.values()], rows)


def _energy_scales(events: nd.Events, energy: np.ndarray) -> np.ndarray:
    """The mean of ln(E_reco/E_true) for each species and range of true energy. Far tails are clipped."""
    residual = np.log(np.maximum(energy, 1e-3) / events.energy).clip(-0.7, 0.7)
    place = np.digitize(events.energy, SCALE_EDGES)
    cells = product((12, -12, 14, -14), range(1, len(SCALE_EDGES)))
    return np.array([residual[(events.neutrino == code) & (place == index)].mean() for code, index in cells])


def _width_and_offsets(
    generators: dict[str, nd.Events], energies: dict[str, np.ndarray]
) -> tuple[float, dict[str, float]]:
    """The mean 68% half-width, and how far each generator's energy scale lies from the mean of the others."""
    ends = [np.quantile(energies[name] / events.energy, [0.16, 0.84]) for name, events in generators.items()]
    own = {name: _energy_scales(events, energies[name]) for name, events in generators.items()}
    others = {name: (sum(own.values()) - scale) / (len(own) - 1) for name, scale in own.items()}
    return np.diff(ends).mean() / 2, {name: np.sqrt(np.mean((own[name] - others[name]) ** 2)) for name in own}


def penalty(inputs: Inputs) -> Parts:
    networks, low, high = inputs.networks("penalty/**/*.safetensors"), SCALE_EDGES[0], SCALE_EDGES[-1]
    generators = {name: x[(x.energy > low) & (x.energy < high)] for name, x in inputs.held_out().items()}
    seen = {name: nd.observe(events) for name, events in generators.items()}
    width, offsets = _width_and_offsets(generators, {name: each.visible_energy for name, each in seen.items()})
    rows = {"Calorimetry": [*_cells(np.array([width, *offsets.values()])), *["–"] * len(generators)]}
    header = ["68% half-width", *generators, *(f"{name}, left out" for name in generators)]
    by_strength: dict[float, dict[str, float]] = defaultdict(dict)
    for network in networks:
        record = network.card.provenance
        width, offsets = _width_and_offsets(generators, {name: network(each).energy for name, each in seen.items()})
        left_out = {
            f"{name}, left out": x for name, x in offsets.items() if name.lower() not in " ".join(record.inputs)
        }
        by_strength[record.settings["generator_penalty"]] |= left_out or {"68% half-width": width} | offsets
    for strength, found in sorted(by_strength.items()):
        rows[f"`best`, λ = {strength:g}"] = [f"{100 * found[key]:.1f}" if key in found else "–" for key in header]
    yield (
        "`best` was trained with several strengths λ of [the penalty](networks.md#the-dependence-on-the-generator): on "
        "all generators, and with each left out in turn. A generator's offset is the difference of its mean "
        "ln(E_reco/E_true) from that of the others. The table gives its root mean square over the species and over "
        f"{len(SCALE_EDGES) - 1} ranges of energy from {low} to {high} GeV."
    )
    yield table("The width, and the offset of each generator's energy scale [%]", ["", *header], rows)
