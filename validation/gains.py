"""The sections on exposure gains."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import nuosc_dnn as nd
from nuosc_dnn.fit.model import FitModel
from nuosc_dnn.plots.comparison import gain_panels, gain_panels_size
from nuosc_dnn.sensitivity.comparison import Gain
from nuosc_dnn.sensitivity.figures import figure
from nuosc_responses.dnn import RESOLUTION, SIGN
from validation.inputs import WIDE, Inputs
from validation.page import Parts, Picture, capitalised, percent, table

THREE_FIGURES = ["cp_violation", "non_maximal", "dm31"]
DETECTORS = {"Realistic": nd.Detector.realistic(), "The paper's": nd.Detector.paper()}


def titles(figures: Iterable[str]) -> list[str]:
    return [figure(name).title_without_unit for name in figures]


def cell(gain: Gain, kind: str = "gain") -> str:
    """One kind of gain, such as ``gain_over_calorimetric``, with its error."""
    return percent(getattr(gain, kind), getattr(gain, f"{kind}_error"))


def _value(name: str, value: float) -> str:
    return f"{figure(name).displayed(value):#.3g}"


def headline(inputs: Inputs) -> Parts:
    result = nd.compare(inputs.tdr())
    gains, names, best = result.gains, list(result.baseline), result.gains["best"]
    yield (
        f"This is `nuosc compare DUNE_GLoBES.glb`: the TDR at {result.exposure:.4g} {result.exposure_unit}, with the "
        "shipped events. Both sides of each gain have the [uncertainty among generators]"
        "(gains.md#the-uncertainty-of-a-response) and a near detector. [The guide]"
        "(guide.md#what-a-reconstruction-is-worth) describes the four responses."
    )
    description = "Exposure gains of four reconstructions over the DUNE TDR and over calorimetry"
    yield Picture("gains", description, partial(gain_panels, result), gain_panels_size(result))
    rows = {f"`{name}` over the TDR": map(cell, own.values()) for name, own in gains.items()}
    for name, rival, kind in (
        ("paper", "`calorimetric`", "gain_over_calorimetric"),
        ("best", "`calorimetric_classes`", "gain_over_calorimetric_classes"),
        ("best", "the TDR, with both responses known", "gain_without_class_systematics"),
    ):
        rows[f"`{name}` over {rival}"] = [cell(each, kind) for each in gains[name].values()]
    yield table("Exposure gain [%]", ["", *titles(names)], rows)
    if limited := result.limited_by_systematics:
        link = "[Systematics limit these figures](gains.md#where-systematics-limit-a-figure)"
        yield f"{link}: {', '.join(titles(limited))}."

    values = {"The TDR's": result.baseline}
    values |= {f"`{name}`": {key: each.value for key, each in own.items()} for name, own in gains.items()}
    rows = {name: [_value(key, own[key]) for key in names] for name, own in values.items()}
    yield table("The figures themselves", ["Response", *(figure(name).title for name in names)], rows)

    def change(name: str, kind: str) -> str:
        without = best[name].value_without.get(kind)
        return percent(without and figure(name).displayed(best[name].value) / figure(name).displayed(without) - 1)

    kinds = dict.fromkeys(kind for each in best.values() for kind in each.value_without)
    rows = {capitalised(kind): [change(name, kind) for name in names] for kind in kinds}
    yield table("How each kind of uncertainty changes the figures of `best` [%]", ["", *titles(names)], rows)


def in_both_detectors(inputs: Inputs) -> Parts:
    theta23, figures = 40, ["cp_violation", "delta_cp", "dm31"]
    tdr, events, rows = inputs.tdr(), nd.read_events(inputs.path(WIDE)), {}
    for title, detector in DETECTORS.items():
        names = ("calorimetric", "paper", "calorimetric_classes", "best")
        responses = {name: nd.response(name, events=events, detector=detector) for name in names}
        found = [
            nd.compare(experiment, responses, figures=chosen, known_response=True).gains
            for experiment, chosen in ((tdr, figures), (tdr.with_truth(theta23=f"{theta23}deg"), ["non_maximal"]))
        ]
        for name, rival, kind in (
            *((name, "the TDR", "gain") for name in names),
            ("paper", "`calorimetric`", "gain_over_calorimetric"),
            ("best", "`calorimetric_classes`", "gain_over_calorimetric_classes"),
        ):
            rows[f"{title}: `{name}` over {rival}"] = [cell(x, kind) for each in found for x in each[name].values()]
    yield (
        "The shipped networks are trained for the realistic detector and for [the paper's]"
        f"(detector.md#the-papers-detector). Here each response is taken as known, and is made from {len(events):,} "
        "NuWro events of a broad spectrum."
    )
    yield table("Exposure gain [%]", ["", *titles(figures), f"Non-maximal θ23, at {theta23}°"], rows)


def of_classes(inputs: Inputs) -> Parts:
    tdr, events = inputs.tdr(), nd.read_events(inputs.path(WIDE))
    choices = {
        "None": [],
        "By the predicted uncertainty": [RESOLUTION],
        "By the antineutrino score": [SIGN],
        "By both, as shipped": [RESOLUTION, SIGN],
    }
    responses = {name: nd.response_from_estimator("best", events, cuts=cuts) for name, cuts in choices.items()}
    gains = nd.compare(tdr, responses, figures=THREE_FIGURES, known_response=True).gains
    yield (
        "The network `best` [sorts events into classes](networks.md#the-classes-of-best) by two of its outputs. Here "
        f"each response is taken as known, and is made from {len(events):,} NuWro events of a broad spectrum."
    )
    rows = {name: map(cell, own.values()) for name, own in gains.items()}
    yield table("Exposure gain over the TDR [%]", ["Classes", *titles(THREE_FIGURES)], rows)


def for_new_physics(inputs: Inputs) -> Parts:
    tdr, rows = inputs.tdr(), {}
    responses = {name: nd.response(name) for name in ("calorimetric_classes", "best")}
    cases = [
        ("eps_emu", "its phase floating", tdr.with_physics("nsi").with_free("phi_emu")),
        ("eps_etau", "its phase floating", tdr.with_physics("nsi").with_free("phi_etau")),
        *(("theta24", f"Δm²41 = {dm41} eV²", tdr.with_physics("sterile", dm41=dm41)) for dm41 in (0.01, 1)),
    ]
    for name, setting, experiment in cases:
        gains = [
            own[name] for own in nd.compare(experiment, responses, figures=[name], known_response=True).gains.values()
        ]
        limits = (_value(name, value) for value in (gains[-1].baseline_value, gains[-1].value))
        rows[f"{figure(name).title}, with {setting}"] = [*limits, *map(cell, gains)]
    yield (
        "These are [limits](new_physics.md#what-a-reconstruction-is-worth) on the TDR, with the shipped events and "
        "with each response taken as known. A dash means that systematics set the limit, so that no exposure is "
        "equivalent."
    )
    header = ["", "With the TDR's response", "With `best`", *(f"Gain of `{name}` [%]" for name in responses)]
    yield table("Limits, and exposure gains over the TDR", header, rows)


def _figures(experiment: nd.Experiment, names: Iterable[str]) -> list[float]:
    model = FitModel(experiment)
    return [figure(name).read(model).value for name in names]


def for_the_atmosphere(inputs: Inputs) -> Parts:
    rows: dict[str, list[str]] = {}
    for detector in DETECTORS.values():
        result = nd.compare("atmospheric", detector=detector, figures=["mass_ordering"])
        gains = {name: own["mass_ordering"] for name, own in result.gains.items()}
        cells = {f"`{name}`": [_value("mass_ordering", gain.value), cell(gain)] for name, gain in gains.items()}
        cells["`best`, with both responses known"] = ["", cell(gains["best"], "gain_without_class_systematics")]
        cells["`best` over `calorimetric_classes`"] = ["", cell(gains["best"], "gain_over_calorimetric_classes")]
        rows = {name: rows.get(name, []) + own for name, own in cells.items()}
    yield (
        f"This is `nuosc compare atmospheric --figure mass_ordering`, without and with `--detector paper`: the "
        f"[built-in atmospheric experiment](atmospheric.md) at {result.exposure:.4g} {result.exposure_unit}, with the "
        "default uncertainties and the shipped events. The gains are over calorimetry in the same detector. The last "
        "row is what the network earns beyond simple cuts."
    )
    header = [word for name in DETECTORS for word in (f"{name} detector [σ]", "Gain [%]")]
    yield table("The mass ordering", ["Response", *header], rows)

    beam, sky = (nd.load_study(name).with_response("best") for name in ("dune", "atmospheric"))
    names, together = (
        ["octant", "cp_violation", "delta_cp"],
        {"The beam": beam, "The beam and the atmosphere": beam + sky},
    )
    yield "The next table has `best` in the built-in `dune` and in the atmosphere. The two share no nuisance parameter."
    rows = {key: list(map(_value, names, _figures(each, names))) for key, each in together.items()}
    yield table("What atmospheric events add to a beam", ["", *(figure(name).title for name in names)], rows)

    changes = []
    for known in (nd.load_experiment("atmospheric").with_known_response(), sky.with_known_response()):
        usual, fine = (
            _figures(replace(known, setups=(replace(known.setups[0], fineness=each),)), ["mass_ordering", "octant"])
            for each in (1.0, 2.0)
        )
        changes += [abs(after / before - 1) for before, after in zip(usual, fine, strict=True)]
    yield (
        "A [grid](atmospheric.md#probabilities) that is twice as fine in every respect changes the Δχ² of the mass "
        f"ordering and of the octant by at most {max(changes):.1%}, with calorimetry and with `best`."
    )


def that_should_vanish(inputs: Inputs) -> Parts:
    tdr, rows = inputs.tdr(), {}
    pairs = {
        "Random classes over none": (nd.response("random_classes"), nd.response("best_unclassed")),
        "`best` from few events over `best` from many": (
            nd.response("best"),
            nd.response("best", events=inputs.path(WIDE)),
        ),
    }
    for name, pair in pairs.items():
        # Without its simulation a response has no rival, which spares the fits of calorimetry.
        response, baseline = (replace(each, simulation=None) for each in pair)
        gains = nd.compare(tdr, {name: response}, baseline=baseline, figures=THREE_FIGURES).gains[name].values()
        rows[name] = [cell(each) for each in gains]
        rows[f"{name}, with both known"] = [cell(each, "gain_without_class_systematics") for each in gains]
    few, many = (len(nd.read_events(files)) for files in (None, inputs.path(WIDE)))
    yield (
        "The noise of simulated events [could pass for a gain](gains.md#errors). In these comparisons on the TDR, the "
        "two sides differ in nothing but that noise, so each gain should be 0 within its error. The few events are "
        f"the {few:,} shipped ones, and the many are {many:,}."
    )
    yield table("Exposure gain [%]", ["", *titles(THREE_FIGURES)], rows)
