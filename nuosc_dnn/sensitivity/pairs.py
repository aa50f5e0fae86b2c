"""Setting each experiment against a baseline that gets the same treatment."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from nuosc_dnn.core.parallel import Compute
from nuosc_dnn.experiment.binning import Swap
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.response.gaussian import Gaussian
from nuosc_dnn.response.generators import GeneratorUncertainty
from nuosc_dnn.sensitivity.breakdown import values_without
from nuosc_dnn.sensitivity.comparison import Comparison, Gain, GainPart
from nuosc_dnn.sensitivity.figures import Figure, figure
from nuosc_dnn.sensitivity.gains import Equivalent, Measurement, Measurer, equivalent

CALORIMETRY, CLASSED_CALORIMETRY = "calorimetric", "calorimetric_classes"


class Contender(NamedTuple):
    """An experiment, and the same with each calorimetric plugin, of which ``rival`` is the one that counts.

    If it or the baseline is uncertain among generators, ``stand_in`` is the uncertainty for whichever is not.
    """

    experiment: Experiment
    calorimetry: Mapping[str, Experiment] = {}
    rival: str | None = None
    stand_in: GeneratorUncertainty | None = None


def _selection_of(experiment: Experiment) -> Swap | None:
    swaps = experiment.swaps
    return swaps[-1] if swaps and swaps[-1].response.samples else None


def _within(experiment: Experiment, other: Experiment) -> Experiment:
    """Limit a selection to what the other one covers too, so that both keep the experiment's response elsewhere."""
    own, others = _selection_of(experiment), _selection_of(other)
    if own is None or others is None or own is others:
        return experiment
    limited = replace(own, within=others.response)
    return experiment.with_swaps(lambda swap: limited if swap is own else swap)


def _uncertain(experiment: Experiment, stand_in: GeneratorUncertainty) -> Experiment:
    return experiment.with_setups(lambda setup: setup if setup.uncertainty else replace(setup, stand_in=stand_in))


def _treatment(experiments: Mapping[str, Experiment]) -> list[str]:
    """A sentence on what the gains include."""
    if not (names := [name for name, each in experiments.items() if each.is_uncertain]):
        is_simulated = any(swap.response.simulation for each in experiments.values() for swap in each.swaps)
        return ["The responses have no uncertainty among generators."] if is_simulated else []
    has_near = any(setup.near or setup.role == "near" for name in names for setup in experiments[name].setups)
    start = "Both sides" if len(names) == len(experiments) else f"For {', '.join(names)}, both sides"
    return [
        f"{start} have a response that is uncertain among generators, and an uncertain flux × cross section"
        + (", which a near detector constrains." if has_near else ".")
    ]


def _halfway(baseline: Experiment, selection: Swap, part: Any) -> Experiment:
    """The baseline, with one part of the selection in place of its own."""
    unclassed, added = (
        baseline.with_swaps(lambda swap: replace(swap, keeps_classes=False)),
        replace(selection, part=part),
    )
    return unclassed.with_setups(lambda setup: replace(setup, swaps=(*setup.swaps, added))).with_known_response()


def _has_known_events(experiment: Experiment) -> bool:
    kernels = (kernel for swap in experiment.swaps for kernel in swap.response.kernels.values())
    return all(kernel.class_events is not None or isinstance(kernel, Gaussian) for kernel in kernels)


def _gain(pairs: Mapping[str, tuple[Measurement, Measurement, str]], rival: str | None, merit: Figure) -> Any:
    """All gains of one response in one figure of merit.

    For each kind of gain, ``pairs`` holds a baseline, what is set against it, and the baseline's name.
    """
    known: dict[tuple[Measurement, Measurement], Equivalent] = {}
    for baseline, other, name in pairs.values():
        known[baseline, other] = known.get((baseline, other)) or equivalent(merit, baseline, other, name)
    found = {kind: known[pairs[kind][:2]] for kind in sorted(pairs, key=lambda kind: kind != "main")}
    main, (baseline, own, _) = found["main"], pairs["main"]
    has_errors = all(_has_known_events(each.likelihood.experiment) for each in (baseline, own))

    def error(each: Equivalent) -> float | None:
        return each.error if has_errors else None

    parts = {}
    if "energy" in found:
        parts = {"energy": found["energy"], "efficiency": found["signal"].less(found["energy"])}
        parts["backgrounds"] = found["known"].less(found["signal"])
        if pairs["known"] != pairs["main"]:
            parts["uncertainties"] = main.less(found["known"])
    over_rival, over_classes = (found.get(kind or "", Equivalent(None)) for kind in (rival, CLASSED_CALORIMETRY))
    value, baseline_value = own.readings[merit].value, baseline.readings[merit].value
    return Gain(
        value=value,
        baseline_value=baseline_value,
        ratio=value / baseline_value if baseline.readings[merit].is_informative else None,
        gain=main.gain,
        gain_error=error(main),
        gain_without_class_systematics=found["known"].gain,
        gain_without_class_systematics_error=error(found["known"]),
        rival=rival,
        gain_over_calorimetric=over_rival.gain,
        gain_over_calorimetric_error=over_rival.error,
        gain_over_calorimetric_classes=over_classes.gain,
        gain_over_calorimetric_classes_error=over_classes.error,
        monte_carlo_error=main.monte_carlo_error if has_errors and main.gain is not None else None,
        sampling_error=None if main.gain is None else abs(main.grid),
        noise_bias=None if main.gain is None else main.noise_bias,
        baseline_slope=main.slope,
        parts={name: GainPart(gain=each.gain, error=error(each)) for name, each in parts.items()},
        value_without=values_without(own.likelihood, merit, own.readings[merit]),
        reason=next((each.reason for each in found.values() if each.reason), None),
        converged=own.readings[merit].converged and baseline.readings[merit].converged,
    )


def _notes(baseline: Experiment, baseline_name: str, others: Mapping[str, Experiment]) -> list[str]:
    """Each note once, after the names of those that it is about unless it is about all."""
    holders: dict[str, list[str]] = {}
    for name, experiment in (*others.items(), (baseline_name, baseline)):
        for note in experiment.notes:
            holders.setdefault(note, []).append(name)
    return [note if others.keys() <= set(names) else f"{', '.join(names)}: {note}" for note, names in holders.items()]


def compare_experiments(
    baseline: Experiment,
    baseline_name: str,
    others: Mapping[str, Contender],
    names: Sequence[str],
    compute: Compute,
    has_parts: bool = True,
) -> tuple[Comparison, dict[str, Experiment]]:
    """The gain of each of the others over the baseline, and each one's baseline as it was treated."""
    figures = list(dict.fromkeys(map(figure, names)))
    measured = Measurer(figures, compute)
    gains, shown, baselines = {}, {}, {}
    for name, (experiment, calorimetry, rival, stand_in) in others.items():
        base, own = _within(baseline, experiment), _within(experiment, baseline)
        if stand_in:
            base, own, *rivals = (_uncertain(each, stand_in) for each in (base, own, *calorimetry.values()))
            calorimetry = dict(zip(calorimetry, rivals, strict=True))
        pairs = {
            "known": (base.with_known_response(), own.with_known_response(), baseline_name),
            "main": (base, own, baseline_name),
        }
        pairs |= {plugin: (each, own, plugin) for plugin, each in calorimetry.items()}
        if has_parts and (selection := _selection_of(own)) and selection is not _selection_of(base):
            pairs |= {
                part: (pairs["known"][0], _halfway(base, selection, part), baseline_name)
                for part in ("energy", "signal")
            }
        both = iter(measured([each for pair in pairs.values() for each in pair[:2]]))
        job = partial(_gain, {kind: (next(both), next(both), label) for kind, (_, _, label) in pairs.items()}, rival)
        baselines[name] = base
        found: Any = compute.map(job, figures, f"Gains of {name}")
        gains[name], shown[name] = {each.name: gain for each, gain in zip(figures, found, strict=True)}, own
    everyone = [each for other in others.values() for each in (other.experiment, *other.calorimetry.values())]
    settings = {name: each.experiment.provenance.settings.get("response") for name, each in others.items()}
    first = next(iter(gains.values()))
    result = Comparison(
        experiment=baseline.name,
        exposure=baseline.exposure,
        exposure_unit=baseline.exposure_unit,
        truth=baseline.truth,
        baseline_name=baseline_name,
        baseline={name: gain.baseline_value for name, gain in first.items()},
        gains=gains,
        treatment=_treatment(shown),
        notes=_notes(baseline, baseline_name, shown),
        provenance=baseline.record().including(*(each.provenance for each in everyone), responses=settings),
    )
    return result, baselines
