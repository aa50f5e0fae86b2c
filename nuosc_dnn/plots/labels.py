"""The words on plots: physics notation, plain names for what we ship, and the conditions under which a result holds."""

import re
from collections.abc import Iterable

from matplotlib.axes import Axes

from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.detector.detector import Detector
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
_NOTATION = {
    "δCP": r"$\\delta_\\mathrm{CP}$",
    r"θ(\d\d)": r"$\\theta_{\1}$",
    r"Δm²(\d\d)": r"$\\Delta m^2_{\1}$",
    "√Δχ²": r"$\\sqrt{\\Delta\\chi^2}$",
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
    made = provenance.settings.get("responses", {})  # A scan of the detector records each as "name at value".
    is_ours = any(each and each.get("plugin") == name == key.partition(" at ")[0] for key, each in made.items())
    return _RESPONSES.get(name, name) if is_ours else name


def _conditions(provenance: Provenance) -> dict[str, str]:
    settings, found = provenance.settings, {}
    if "experiment" in settings:
        found["experiment"] = settings["experiment"].partition(" with ")[0]
    if settings.get("exposure"):
        found["exposure"] = f"{settings['exposure']:.4g} {settings['exposure_unit']}"
    if "truth" in settings:
        found["ordering"] = "normal ordering" if settings["truth"]["dm31"] > 0 else "inverted ordering"
    shipped = {"realistic": Detector.realistic(), "idealised": Detector.paper()}
    kinds = {
        next((kind for kind, known in shipped.items() if known.model_dump() == each["detector"]), "custom")
        for each in settings.get("responses", {}).values()
        if each and each.get("detector")
    }
    if kinds:
        found["detector"] = f"{' and '.join(sorted(kinds))} detector simulation"
    return found


def conditions(records: Iterable[Provenance], varied: str = "") -> str:
    """The experiment, exposure, true ordering and simulated detector, as far as all these records agree on them."""
    first, *others = map(_conditions, records)
    shared = (words for key, words in first.items() if key != varied and all(e.get(key) == words for e in others))
    return text(", ".join(shared))


def footnote(ax: Axes, words: str) -> None:
    """Small print below the label of the x axis."""
    place = {"xycoords": ax.xaxis.label, "xytext": (0, -4), "textcoords": "offset points"}
    ax.annotate(words, (0.5, 0), ha="center", va="top", size=9, color=BASELINE, **place)  # type: ignore[arg-type]
