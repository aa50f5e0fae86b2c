"""What ``compare`` writes: results.json, the plots, and one HTML page with all of them."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from nuosc_dnn.core.output import refuse_existing, staged_directory
from nuosc_dnn.core.parallel import Compute
from nuosc_dnn.core.progress import log
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.fit.model import FitModel
from nuosc_dnn.plots import atmospheric, comparison, labels, sensitivity, spectra, style
from nuosc_dnn.sensitivity.by_bin import chi2_by_bin
from nuosc_dnn.sensitivity.comparison import Comparison
from nuosc_dnn.sensitivity.hypotheses import HYPOTHESES
from nuosc_dnn.sensitivity.significance import Significance, cp_violation, truths_along
from nuosc_dnn.workflows.html import Section, write_page

_PLOTS = {
    "gains": "Exposure gains",
    "cp_violation": "CP violation",
    "atmospheric": "Atmospheric neutrinos: probabilities, events, and where the mass ordering shows",
    "spectra": "Spectra, with the baseline's backgrounds and the event classes added up",
    "responses": "Width and bias for the selected signal, after calibration and with the event classes added up",
}
_FORMATS = (".png", ".pdf")
_MEANING = (
    "If the baseline needs s times the exposure to reach the same figure, the gain is s − 1. "
    "Errors come from the finite number of events, and from the experiment's grid of true energies."
)
_CAVEAT = (
    "The simulated detector is not the collaboration's, so even calorimetry differs from the experiment's own "
    "response. An estimator earns only what it adds to calorimetry."
)


def check_place(folder: Path, overwrite: bool) -> None:
    plots = (plot + suffix for plot in _PLOTS for suffix in _FORMATS)
    refuse_existing((folder / name for name in ("results.json", "report.html", *plots)), overwrite)


def _cp_curve(experiment: Experiment, compute: Compute) -> Significance:
    """The minima of an uncertain response are followed from those of the known one, which are far quicker to find."""
    known = cp_violation(experiment.with_known_response() if experiment.is_uncertain else experiment, compute=compute)
    if not experiment.is_uncertain:
        return known
    model = FitModel(experiment)
    starts = np.transpose([known.best_fit[name] for name in model.names[: model.first_density]])
    truths = truths_along(model, "delta_cp", known.true_values)
    minima = HYPOTHESES["cp_violation"].exclusion(model, truths, compute=compute, start=starts)
    return known.model_copy(update={"chi2": np.maximum(minima.chi2, 0)})


def _cp_panel(curves: Mapping[str, Significance], figure: Figure) -> None:
    sensitivity.significance(curves, figure.add_subplot())


def _atmospheric_panels(name: str, experiment: Experiment, figure: Figure) -> None:
    axes, by_bin = figure.subplots(3, 2), chi2_by_bin(experiment)
    for column, flavour in enumerate(("nue", "numu")):
        atmospheric.oscillogram(experiment, "numu", flavour, ax=axes[0, column])
        atmospheric.zenith_spectrum(experiment, f"{flavour}_like", axes[1, column])
        atmospheric.sensitivity_map(by_bin, f"{flavour}_like", axes[2, column])
    figure.suptitle(style.text(name))


def write_report(
    result: Comparison,
    baseline: Experiment,
    others: Mapping[str, Experiment],
    folder: Path,
    overwrite: bool,
    compute: Compute,
) -> None:
    plain = {name: labels.response_name(name, result.provenance) for name in (result.baseline_name, *result.shown)}
    is_ambiguous = len(set(plain.values())) < len(plain)
    everyone = {style.BASELINE_MARK + plain[result.baseline_name]: baseline}
    everyone |= {name if is_ambiguous else plain[name]: others[name] for name in result.shown}
    caption = comparison.comparison_conditions(result)
    drawings: dict[str, tuple[Callable[[Figure], object], tuple[float, float]]] = {
        "gains": (partial(comparison.gain_panels, result), comparison.gain_panels_size(result)),
        "spectra": (partial(spectra.spectrum_panels, everyone, caption), (11, 9)),
        "responses": (partial(spectra.response_panels, everyone, caption), (11, 9.5)),
    }
    if not baseline.far_setup.atmosphere:
        curves = {name: _cp_curve(experiment, compute) for name, experiment in everyone.items()}
        drawings["cp_violation"] = partial(_cp_panel, curves), (8, 5.2)
    last = list(everyone)[-1]
    if any(setup.atmosphere for setup in everyone[last].setups):
        drawings["atmospheric"] = partial(_atmospheric_panels, last, everyone[last]), (10, 10.5)
    with staged_directory(folder, overwrite) as scratch:
        result.save(scratch / "results.json")
        for name, (draw, size) in drawings.items():
            style.save(draw, *(scratch / (name + suffix) for suffix in _FORMATS), size=size)
        first, *rest = (Section(title, [scratch / f"{name}.png"]) for name, title in _PLOTS.items() if name in drawings)
        caveats = (
            [_CAVEAT] if any(swap.response.simulation for each in everyone.values() for swap in each.swaps) else []
        )
        renamed = "; ".join(f"{name} is “{words}”" for name, words in plain.items() if name != words)
        key = [f"In the plots, {renamed}."] if renamed else []
        sections = [
            Section("", [_MEANING, *caveats, *key]),
            Section(first.title, [*first.parts, *result.tables()]),
            *rest,
        ]
        write_page(
            scratch / "report.html", f"What each response is worth in {result.experiment}", sections, result.provenance
        )
    log.info("Wrote %s, with results.json and the plots beside it", folder / "report.html")
