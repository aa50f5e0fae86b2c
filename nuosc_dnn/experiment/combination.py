"""Several experiments, fitted together."""

from collections.abc import Sequence
from dataclasses import replace

from globes_bridge.model import Systematic, Term
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.experiment.rewriting import map_terms, matching


def _systematic_names(experiment: Experiment) -> set[str]:
    rules = [rule for detector in experiment.detectors for rule in detector.rules]
    terms = [term for rule in rules for term in rule.signal + rule.background]
    listed = {each.name for term in terms for each in term.systematics_on + term.systematics_off}
    return listed | {variation.name for variation in experiment.variations}


def _set_apart(experiment: Experiment, number: int, first_detector: int, names: set[str]) -> Experiment:
    def own(name: str) -> str:
        return f"{name}_{number}" if name in names else name

    def renamed(listed: tuple[Systematic, ...]) -> tuple[Systematic, ...]:
        return tuple(replace(each, name=own(each.name)) for each in listed)

    def with_own_names(term: Term) -> dict[str, tuple[Systematic, ...]]:
        return {"systematics_on": renamed(term.systematics_on), "systematics_off": renamed(term.systematics_off)}

    changed = map_terms(experiment, with_own_names)
    variations = tuple(
        replace(
            variation,
            name=own(variation.name),
            effects={(index + first_detector, rule): terms for (index, rule), terms in variation.effects.items()},
        )
        for variation in changed.variations
    )
    parents = {(index + first_detector, rule): parent for (index, rule), parent in experiment.parent_rules.items()}
    return replace(changed, variations=variations, parent_rules=parents)


def combine(experiments: Sequence[Experiment], shared: bool | Sequence[str] = False) -> Experiment:
    """One experiment with the detectors of all, at the truth and priors that they have in common.

    Systematics are separate, as in GLoBES, unless ``shared`` is True or lists patterns: then those of the same name
    are one parameter.
    """
    first, *others = experiments
    for other in others:
        if other.truth != first.truth or other.priors != first.priors:
            raise InputError(
                f"{first.name} and {other.name} differ in their truth or priors. Set those after combining"
            )
    each_own = [_systematic_names(experiment) for experiment in experiments]
    repeated = {name for own in each_own for name in own if sum(name in other for other in each_own) > 1}
    if shared is True and others and not repeated:
        raise InputError("systematics are to be shared, but the experiments have none of the same name")
    patterns = [] if isinstance(shared, bool) else shared
    separate = set() if shared is True else repeated - matching("systematic in common", patterns, repeated)
    parts: list[Experiment] = []
    for number, experiment in enumerate(experiments, start=1):
        parts.append(_set_apart(experiment, number, sum(len(part.detectors) for part in parts), separate))
    settings = {"combines": [part.provenance.settings for part in parts], "shared": sorted(repeated - separate)}
    return replace(
        first,
        name=" + ".join(part.name for part in parts),
        detectors=tuple(detector for part in parts for detector in part.detectors),
        exposure=None if others else first.exposure,
        variations=tuple(variation for part in parts for variation in part.variations),
        parent_rules={key: parent for part in parts for key, parent in part.parent_rules.items()},
        chi_functions={name: function for part in parts for name, function in part.chi_functions.items()},
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
        provenance=first.provenance.including(*(part.provenance for part in parts), **settings),
    )
