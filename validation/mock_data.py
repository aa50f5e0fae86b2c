"""The section on fits to a generator that the response has never met."""

from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import nuosc_dnn as nd
from nuosc_dnn.plots.labels import conditions, footnote
from nuosc_dnn.plots.style import legend_above
from nuosc_dnn.sensitivity.misfit import SHIFTED, MockData
from validation.inputs import OTHER_TUNE, WIDE, Inputs
from validation.page import Parts, Picture, table

SHIPPED = Path(nd.__file__).parent / "data" / "events"
SHIPPED_FILES = {"NuWro": "nuwro_*_sample.root", "GENIE": "genie_ar23_*.root", "GiBUU": "gibuu_*.root"}
POINTS, ENERGY_MOVED = 9, 0.2
# The name of each response in the table, and in the plot.
LEGEND = {
    "`calorimetric`": "Calorimetry",
    "`best`": "Density network in event classes",
    "`best`, taken as known": "The same, with its response taken as known",
}


def _largest(result: MockData) -> list[str]:
    shifts = (f"{np.abs(result.shift_sigma[name]).max():.2f}" for name in SHIFTED)
    return [*shifts, f"{result.chi2.max():.0f}" + ("" if all(result.valid) else " (not converged)")]


def _left_out(tdr: nd.Experiment, name: str, data: nd.Events, network: nd.Model) -> dict[str, MockData]:
    """The first of the other two generators is the fit's, and the second sizes its uncertainty."""
    assumed, other = (SHIPPED / files for each, files in SHIPPED_FILES.items() if each != name)
    best, calorimetric = nd.response("dnn", model=network, events=assumed), nd.response("calorimetric", events=assumed)
    fit = partial(nd.mock_data, tdr, data=data, points=POINTS)
    found = (
        fit(calorimetric, other_generators=[other]),
        fit(best, other_generators=[other]),
        fit(best, known_response=True),
    )
    return dict(zip(LEGEND, found, strict=True))


def _draw(results: dict[str, dict[str, MockData]], figure: Figure) -> None:
    for ax, (name, found) in zip(figure.subplots(1, len(results), sharey=True), results.items(), strict=True):
        nd.plots.mock_data({LEGEND[key]: each for key, each in found.items()}, ax)
        ax.get_legend().remove()
        ax.texts[0].remove()
        ax.set(title=f"Data from {name}", xticks=range(-180, 181, 90))
        ax.label_outer()
    footnote(legend_above(figure, len(LEGEND) + 1), conditions(each.provenance for each in found.values()))


def shifts(inputs: Inputs) -> Parts:
    tdr = inputs.tdr()
    networks = {name: inputs.networks(f"without_{name.lower()}.safetensors")[0] for name in SHIPPED_FILES}
    other_data = {
        "Another tune of GENIE": {"data": inputs.path(OTHER_TUNE)},
        f"{ENERGY_MOVED:.0%} of the proton energy moved to neutrons": {"proton_energy_moved": ENERGY_MOVED},
        "Other NuWro events": {"data": inputs.path(WIDE)},
    }
    left_out = {name: _left_out(tdr, name, data, networks[name]) for name, data in inputs.held_out().items()}
    results = {f"{name}, left out": found for name, found in left_out.items()}
    for title, options in other_data.items():
        results[title] = {f"`{x}`": nd.mock_data(tdr, x, points=POINTS, **options) for x in ("calorimetric", "best")}
    yield (
        "A fair [mock-data study](gains.md#mock-data) needs a generator that the response has never met. So each "
        "generator was left out in turn, from the network's training and from the sizing of the priors, and then "
        "served as the data on the TDR. GENIE has [DUNE's tune AR23](networks.md#the-shipped-models). The other cases "
        "in the table have the shipped responses."
    )
    description = "The shift of δCP against its true value, for each generator that was left out"
    yield Picture("mock_data", description, partial(_draw, left_out), (11, 4.2))
    rows = {f"{data}: {name}": _largest(each) for data, found in results.items() for name, each in found.items()}
    title = f"The largest shift [σ] and the largest χ², over true values of δCP {360 / (POINTS - 1):g}° apart"
    yield table(title, ["Data and response", "δCP", "θ23", "Δm²31", "χ²"], rows)
    yield (
        "The shifts and χ² include the noise of the simulated events, which the last case shows by itself. A χ² well "
        "above that noise means that the nuisance parameters do not describe every difference among the classes, even "
        "where they cover the shifts. The other GENIE tune, G18_02a, has only νμ and ν̄μ. Its data therefore keep "
        "NuWro's response for νe, and the two flavours differ by more than they do in any one generator. A near "
        "detector cannot see such a difference, and it moves δCP. [The test is not blind](gains.md#mock-data)."
    )
