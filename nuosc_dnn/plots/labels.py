"""The words on plots: physics notation, plain names for what we ship, and the conditions under which a result holds."""

import re
from collections.abc import Iterable, Mapping
from math import degrees
from textwrap import fill
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.detector.detector import NEUTRON_SCENARIOS, Detector
from nuosc_dnn.oscillation.parameters import Parameters
from nuosc_dnn.plots.style import BASELINE, text
from nuosc_dnn.sensitivity.comparison import OWN_RESPONSE
from nuosc_dnn.sensitivity.figures import figure

SPECIES = {"nue": r"$\nu_e$", "nuebar": r"$\bar\nu_e$", "numu": r"$\nu_\mu$", "numubar": r"$\bar\nu_\mu$"}

_RULES = {
    f"{species}_{ending}": symbol + words
    for species, symbol in SPECIES.items()
    for ending, words in (("app", " appearance"), ("dis", " disappearance"), ("like", "-like events"))
}
_RESPONSES = {
    "calorimetric": "Calorimetry",
    "calorimetric_classes": "Calorimetry in event classes",
    "paper": "Network of arXiv:2405.15867",
    "paper_matrix": "Network of arXiv:2405.15867, full matrix",
    "best": "Density network in event classes",
    "dnn": "Density network in event classes",
    "best_unclassed": "Density network",
    "random_classes": "Density network in random classes",
    "perfect": "True energy",
}
_LETTERS_PER_INCH = 14  # in a footnote
_NOTATION = {
    "√Δχ²": r"$\\sqrt{\\Delta\\chi^2}$",
    "δCP": r"$\\delta_\\mathrm{CP}$",
    r"θ(\d\d)": r"$\\theta_{\1}$",
    r"Δm²(\d\d)": r"$\\Delta m^2_{\1}$",
    r"δ(\d\d)": r"$\\delta_{\1}$",
    "([εφ])_([eμτ]{2})": r"$\1_{\2}$",
    r"ν̄([eμτ])\b": r"$\\bar\\nu_\1$",
    r"ν([eμτ])\b": r"$\\nu_\1$",
}


def notation(words: str) -> str:
    """A label of our tables, with its indices set as subscripts."""
    words = text(words)
    for plain, mathematics in _NOTATION.items():
        words = re.sub(plain, mathematics, words)
    return words


def figure_name(name: str) -> str:
    """A figure of merit, without its unit."""
    return notation(figure(name).title_without_unit)


def rule_name(rule: str) -> str:
    """DUNE's names for its samples become notation, and any other stays as it is."""
    return _RULES.get(rule) or text(rule)


def response_name(name: str, provenance: Provenance) -> str:
    """The plain name of a response that we ship. A user's response keeps its name, even if one of ours has it too."""
    if name == OWN_RESPONSE:
        return "the experiment's standard reconstruction"
    # A scan of the detector records each response as "name at value".
    made = (each for key, each in provenance.settings.get("responses", {}).items() if key.partition(" at ")[0] == name)
    is_ours = any(each and each.get("plugin") == name for each in made)
    return _RESPONSES.get(name, name) if is_ours else name


def estimator_name(name: str) -> str:
    """The plain name of calorimetry or of a shipped network, as ``evaluate`` knows them."""
    return _RESPONSES.get({"best": "best_unclassed"}.get(name, name), name)


def gain_label(baseline: str, provenance: Provenance) -> str:
    """The label of an axis of gains, which names what they are over."""
    return text(fill(f"Exposure gain [%] over {response_name(baseline, provenance)}", 31))


def true_values(truth: Parameters) -> str:
    """The two true values that a sensitivity depends on most, and that are least known."""
    return notation(f"δCP = {degrees(truth.delta_cp):z.0f}°, θ23 = {degrees(truth.theta23):.1f}°".replace("-", "−"))


def detector_words(detectors: Iterable[Mapping[str, Any]]) -> str:
    """Names the simulated detectors that have these settings. It is empty if there are none."""
    shipped = [("realistic", Detector.realistic()), *(("idealised", Detector.paper(x)) for x in NEUTRON_SCENARIOS)]
    kinds = {next((kind for kind, known in shipped if known.model_dump() == each), "custom") for each in detectors}
    return f"{' and '.join(sorted(kinds))} detector simulation" if kinds else ""


def _detectors(settings: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """A comparison records each of its responses, and an experiment the last one that went into it."""
    made = [*settings.get("responses", {}).values(), settings.get("response") or settings.get("own_response")]
    return [each["detector"] for each in made if each and each.get("detector")] + settings.get("detectors", [])


def _conditions(settings: Mapping[str, Any], is_forecast: bool) -> dict[str, str]:
    found = {}
    if "experiment" in settings:
        names = [each.partition(" with ")[0] for each in settings["experiment"].split(" + ")]
        found["experiment"] = " + ".join(names) if len(names) < 3 else f"Joint fit of {len(names)} definitions"
    if settings.get("exposure"):
        found["exposure"] = f"{settings['exposure']:.4g} {settings['exposure_unit']}"
    if settings.get("has_data") and not is_forecast:
        found["ordering"] = "fit to data"  # whose true ordering nobody knows
    elif "truth" in settings:
        found["ordering"] = "normal ordering" if settings["truth"]["dm31"] > 0 else "inverted ordering"
    return found


def conditions(records: Iterable[Provenance], varied: str = "", is_forecast: bool = True) -> str:
    """The experiment, exposure and true ordering, as far as all records agree on them, and the simulated detectors.

    ``varied`` is ``exposure`` or ``detector`` for a plot that has it along an axis, and so must not state it.
    ``is_forecast`` is false for a result that uses the experiment's data, if it has any.
    """
    settings = [each.settings for each in records]
    each_own = [_conditions(each, is_forecast) for each in settings]
    found = {key: words for own in each_own for key, words in own.items() if all(x.get(key) == words for x in each_own)}
    found["detector"] = detector_words(detector for each in settings for detector in _detectors(each))
    stated = ", ".join(words for key, words in found.items() if words and key != varied)
    return text(stated if "experiment" in found else stated[:1].upper() + stated[1:])


def _broken_at_commas(words: str, room: float) -> str:
    """The words in lines of about this many letters. A formula counts as three."""
    first, *clauses = words.split(", ")
    for clause in clauses:
        line = re.sub(r"\$.*?\$", "xxx", f"{first}, {clause}".rpartition("\n")[2])
        first += (", " if len(line) <= room else ",\n") + clause
    return first


def footnote(place: Axes | Figure, words: str) -> None:
    """Small print below the label of the x axis, or below all panels of a figure."""
    if isinstance(place, Figure):
        place.supxlabel(words, size=9, color=BASELINE)
    else:
        below: dict[str, Any] = {"xycoords": place.xaxis.label, "xytext": (0, -4), "textcoords": "offset points"}
        room = _LETTERS_PER_INCH * place.bbox.width / place.figure.dpi
        place.annotate(_broken_at_commas(words, room), (0.5, 0), ha="center", va="top", size=9, color=BASELINE, **below)
