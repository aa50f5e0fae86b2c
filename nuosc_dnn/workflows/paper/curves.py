"""Figures of merit against the exposure for several responses, with what each response gains."""

from collections.abc import Mapping, Sequence

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.parallel import Compute
from nuosc_dnn.experiment.exposure import known_exposure
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.oscillation.parameters import Parameters, Quantity, Settings, display_factor, label
from nuosc_dnn.response.model import Response
from nuosc_dnn.sensitivity.exposure import ExposureScan, against_exposure
from nuosc_dnn.sensitivity.exposure_curves import ExposureCurves, Panel
from nuosc_dnn.sensitivity.figures import figure
from nuosc_dnn.workflows.compare import compare

EXPOSURES = (25, 50, 100, 150, 225, 336, 470, 624, 800, 1000)  # kt·MW·yr

Case = str | tuple[str, Settings]  # a figure of merit, alone or with true values


def _setting(settings: Settings, truth: Parameters) -> str:
    def shown(name: str) -> str:
        symbol, unit = label(name).removesuffix("]").split(" [")
        value = f"{getattr(truth, name) * display_factor(name):.4g}".replace("-", "−")
        return f"{symbol} = {value}{unit if unit == '°' else ' × ' + unit}"

    return ", ".join(
        str(value) if key.lower() == "preset" else shown(Quantity.named(key, Parameters.physics).parameter.name)
        for key, value in settings.items()
    )


def _unconverged(panels: Sequence[Panel]) -> list[str]:
    return [
        f"Not every fit converged for {name} in: {panel.title}."
        for panel in panels
        for name, scan in panel.scans.items()
        if not all(scan.converged[panel.figure]) or (name in panel.gains and not panel.gains[name].converged)
    ]


def exposure_curves(
    experiments: Mapping[str, Experiment],
    responses: Mapping[str, Response],
    cases: Sequence[Case],
    exposures: Sequence[float] = EXPOSURES,
    *,
    seed: int = 0,
    compute: Compute | None = None,
) -> ExposureCurves:
    """Compute figures of merit against exposure for several responses, as in Figs. 5b and 6 of arXiv:2405.15867.

    As in that paper, each response is taken to be known exactly.

    Args:
        experiments: The experiments by name. The first one is the baseline, into which the responses go.
        responses: The responses by name.
        cases: One entry for each panel. It is a figure of merit such as ``"dm31"``, or a pair of that and a change of
            the truth, such as ``("cp_violation", {"delta_cp": "-45deg"})``.
        exposures: The exposures, in kt·MW·yr.
        seed: The seed of the random numbers. The same seed gives the same result.
        compute: Where the work runs: a ``Compute``, a number of threads or a dask client. By default it uses all cores.

    >>> import nuosc_dnn as nd
    >>> sharper = {"sharper": nd.response("gaussian", resolution=0.1)}
    >>> curves = nd.exposure_curves({"DUNE": nd.load_experiment("dune")}, sharper, ["dm31"], [100, 624])
    >>> list(curves.panels[0].scans)
    ['DUNE', 'sharper']
    """
    if not (experiments and responses and cases):
        raise InputError("give at least one experiment, one response and one figure of merit")
    if twice := experiments.keys() & responses.keys():
        raise InputError(f"{min(twice)!r} names both an experiment and a response")
    name, baseline = next(iter(experiments.items()))
    known = {key: baseline.with_response(each).with_known_response() for key, each in responses.items()}
    everyone = {**experiments, **known}
    pairs = [(case, {}) if isinstance(case, str) else case for case in cases]
    wanted = [(figure(merit).name, settings, baseline.truth.updated(settings)) for merit, settings in pairs]
    panels, notes = {}, []
    # Figures of merit with the same true values are computed together, because they share their likelihoods.
    for truth in dict.fromkeys(truth for *_, truth in wanted):
        merits = [merit for merit, _, own in wanted if own == truth]
        scans = {
            key: against_exposure(each.with_truth(truth), merits, exposures, compute=compute)
            for key, each in everyone.items()
        }
        found = compare(
            baseline.with_truth(truth), responses, figures=merits, known_response=True, seed=seed, compute=compute
        )
        notes += found.notes
        for merit in merits:
            panels[merit, truth] = {
                "exposure": known_exposure(baseline),
                "scans": {key: _only(scan, merit) for key, scan in scans.items()},
                "gains": {key: gains[merit] for key, gains in found.gains.items()},
            }
    listed = [
        Panel(figure=merit, setting=_setting(settings, truth), truth=truth, **panels[merit, truth])
        for merit, settings, truth in wanted
    ]
    return ExposureCurves(
        baseline=name,
        panels=listed,
        notes=[*dict.fromkeys(notes), *_unconverged(listed)],
        provenance=found.provenance.including(*(each.provenance for each in experiments.values())),
    )


def _only(scan: ExposureScan, merit: str) -> ExposureScan:
    return scan.model_copy(update={"values": {merit: scan.values[merit]}, "converged": {merit: scan.converged[merit]}})
