"""The gain against a cut's value, or against the boundaries of event classes, and the best choice of them."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from nuosc_dnn.core.errors import InputError, NuoscWarning, unknown_name
from nuosc_dnn.core.parallel import Compute
from nuosc_dnn.events.changed import ChangedEvents
from nuosc_dnn.events.model import Events
from nuosc_dnn.events.source import Paths, Source, as_source
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.response.counts import Truths
from nuosc_dnn.response.model import Response
from nuosc_dnn.response.table_plan import TableResponse, mentions
from nuosc_dnn.response.tables import read_responses
from nuosc_dnn.sensitivity.figures import figure
from nuosc_dnn.sensitivity.gain_scans import CutScan, CutValues, cut_label
from nuosc_dnn.workflows.compare import compare
from nuosc_dnn.workflows.remaking import Maker
from nuosc_dnn.workflows.study import Study, as_study

MOST_POINTS = 50
# The best cut is chosen on one half of the events, and its gain is measured on the other. On the same events, a lucky
# fluctuation would pass for a gain.
_HALVES = (0, 1)


def _grid(values: Mapping[str, Sequence[float]]) -> list[CutValues]:
    try:
        axes = {name: np.unique(np.asarray(each, float)) for name, each in values.items()}
    except (ValueError, TypeError) as error:
        raise InputError(f"the values to scan must be numbers: {error}") from None
    if not axes or not all(len(each) and np.isfinite(each).all() for each in axes.values()):
        raise InputError("give the values of a constant to scan, as in --vary nue_cut=0.7,0.8,0.9")
    if (count := math.prod(map(len, axes.values()))) > MOST_POINTS:
        raise InputError(f"{count} combinations of values are more than the limit of {MOST_POINTS}")
    return [dict(zip(axes, map(float, each), strict=True)) for each in product(*axes.values())]


def _half_of(events: Events, half: int) -> Events:
    return events[Truths.of(np.maximum(events.energy, 1e-9), events.neutrino).half == half]


def _of_events(make: Callable[..., Response], source: Source, points: Sequence[CutValues]) -> dict[Any, Response]:
    """Make the response at each point from each half of the generator events."""
    halves = [ChangedEvents(source, partial(_half_of, half=h), source.provenance.including(half=h)) for h in _HALVES]
    return {(half, cut_label(each)): make(events=halves[half], **each) for half in _HALVES for each in points}


def _of_tables(
    plan: TableResponse, points: Sequence[CutValues], baseline: TableResponse | None, compute: Compute
) -> dict[Any, Response]:
    """Make the response at each point from each half of a table, all in one pass.

    The check for a table that was cut is made only at the response's own values, since a scan may try very loose cuts.
    """
    wanted = {(half, ""): replace(baseline, half=half) for half in _HALVES if baseline}
    for half, point in product(_HALVES, points):
        constants = {**plan.constants, **point}
        is_uncut = plan.uncut or constants != plan.constants
        wanted[half, cut_label(point)] = replace(plan, constants=constants, half=half, uncut=is_uncut)
    labels = {f"{name or 'the baseline'} (half {half + 1})": (half, name) for half, name in wanted}
    made = read_responses({label: wanted[key] for label, key in labels.items()}, compute)
    return {labels[label]: response for label, response in made.items()}


def _own_values(maker: Maker, names: Sequence[str]) -> CutValues:
    """The values that these constants have in the unchanged response."""
    known = maker.plan.constants if maker.plan else maker.options if "events" in maker.options else {}
    numbers = {name: value for name, value in known.items() if isinstance(value, float | int) and name != "seed"}
    if not numbers:
        raise InputError(
            "the response has nothing to scan. Name a table's cut under `constants`, as in constants: {cut: 0.85} "
            "with select: score > cut"
        )
    for name in names:
        if name not in numbers:
            raise unknown_name("constant", name, numbers)
        if maker.plan and not any(mentions(text, name) for text in maker.plan.formulas()):
            raise InputError(f"no formula of the response has {name}, so scanning it would change nothing")
    return {name: float(numbers[name]) for name in names}


def scan_cut(
    experiment: Experiment | Study | str | Path,
    response: str | Response | Callable[..., Response] | None = None,
    values: Mapping[str, Sequence[float]] | None = None,
    *,
    baseline: str | Response | None = None,
    events: Paths | Source | None = None,
    figures: Sequence[str] = ("cp_violation",),
    compute: Compute | None = None,
) -> CutScan:
    """Compute the gain at every combination of some cut values, and find the best one.

    The best combination is chosen on one half of the events, and its gain is measured on the other half.

    Args:
        experiment: An experiment or a study, or what ``load_study`` takes.
        response: A response from a table with ``constants``, or its name in the config. It may also be a plugin's name,
            or a function that takes ``events`` and the constants by name. By default it is the config's only response
            other than the baseline.
        values: The values of each constant, for at most 50 combinations. By default, the config's ``scan``.
        baseline: As in ``compare``.
        events: The generator events for a plugin or a function.
        figures: The names of the figures of merit. The best point is chosen by the first one.
        compute: Where the work runs.

    >>> import nuosc_dnn as nd
    >>> def above(events, least):
    ...     muons = {"select": lambda seen: seen.is_muon & (seen.lepton.energy > least), "reco_energy": "calorimetric"}
    ...     return nd.response("selection", samples={"numu*": muons}, events=events)
    >>> nd.scan_cut("dune", above, {"least": [0.3, 3]}, figures=["dm31"]).best
    {'least': 0.3}
    """
    study, compute = as_study(experiment).using(events), Compute.of(compute)
    points, figures = _grid(study.config.scan if values is None else values), [figure(name).name for name in figures]
    baseline = study.config.baseline if baseline is None else baseline
    if response is None:
        names = [name for name in study.config.responses if name != baseline] or list(study.config.responses)
        if len(names) != 1:
            raise InputError(f"say which response to scan (--response). The config has: {', '.join(names) or 'none'}")
        response = names[0]
    reference = None if baseline is None else Maker(study, baseline, compute)
    swapped: Callable[[Response], Experiment]
    with warnings.catch_warnings(action="ignore", category=NuoscWarning):  # the result's notes repeat them
        if callable(response):
            nominal, swapped, made = None, study.swapped, _of_events(response, study.source, points)
        else:
            maker = Maker(study, response, compute)
            nominal, swapped = _own_values(maker, list(points[0])), maker.swapped
            if nominal not in points:
                points = sorted([*points, nominal], key=lambda point: list(point.values()))
            if maker.plan:
                made = _of_tables(maker.plan, points, reference.plan if reference else None, compute)
            else:
                made = _of_events(maker.made, as_source(maker.options["events"]), points)
    baseline_name = baseline if isinstance(baseline, str) else "the given baseline"
    found = []
    for half in _HALVES:
        base = reference.swapped(made.get((half, "")) or reference.nominal) if reference else None
        others = {name: replace(swapped(made[half, name]), name=name) for name in map(cut_label, points)}
        found.append(compare(study, others, baseline=base, figures=figures, has_parts=False, compute=compute))
    choosing, gains = ({key: [own[key] for own in each.gains.values()] for key in each.baseline} for each in found)
    place = int(np.argmax([each.ratio or each.value for each in choosing[figures[0]]]))
    if all(each.gain is not None for each in choosing[figures[0]]):
        place = int(np.argmax([each.gain or 0.0 for each in choosing[figures[0]]]))
    best, over_nominal, reported = points[place], {}, found[-1]
    if nominal and nominal != best:
        pair = {"best": others[cut_label(best)]}
        over = compare(
            study, pair, baseline=others[cut_label(nominal)], figures=figures, has_parts=False, compute=compute
        )
        over_nominal = over.gains["best"]
    scanned = {name: {point[name] for point in points} for name in best}
    ends = [name for name, own in scanned.items() if len(own) > 1 and best[name] in (min(own), max(own))]
    reasons = dict.fromkeys(f"–: {each.reason}." for own in gains.values() for each in own if each.reason)
    return CutScan(
        experiment=reported.experiment,
        baseline_name=baseline_name if reference else reported.baseline_name,
        points=points,
        choosing_gains=choosing,
        gains=gains,
        best=best,
        best_gain={key: own[place] for key, own in gains.items()},
        nominal=nominal,
        gain_over_nominal=over_nominal,
        notes=[
            *(f"The best {name} lies at an end of the scan, so a better one may lie beyond it." for name in ends),
            *reasons,
            *others[cut_label(best)].notes,
        ],
        provenance=reported.provenance,
    )
