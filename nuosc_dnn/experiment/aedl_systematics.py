"""Writing nuisance parameters that AEDL has no keyword for, by means of ``sys()`` blocks and chiMultiExp."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from globes_bridge.model import Channel, ChiFunction, Detector, Rule, Smearing, Systematic, Term
from globes_bridge.writing.sections import MOST_TERMS
from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError

_MULTI = ChiFunction("chiMultiExp")
_FREE = 1e3  # the error of a normalisation without a prior
_DECIMALS = 7  # of an effect's matrix, whose largest entry is 1: this keeps its file short


@dataclass(frozen=True, eq=False)
class ShapedTerm(Term):
    """A term times a factor for each reconstructed bin. The factors and the channel's matrix may have either sign."""

    shape: Array | float = 1.0


def _norm_and_tilt(name: str, norm: float, slope: float, detector: Detector) -> Systematic:
    """Independent errors on a normalisation and on a slope about the range's middle, as errors at two energies.

    With the two at u below and v above the middle, that takes uv = (norm/slope)² and errors of slope √(u(u + v)) and
    slope √(v(u + v)). GLoBES takes no energy below zero, and reads past its list for bins above the last.
    """
    middle = sum(detector.energy_range) / 2
    above = max(float(detector.bin_edges[-1]) - middle, (norm / slope) ** 2 / middle)
    below = min((norm / slope) ** 2 / above, middle)
    errors = tuple(slope * math.sqrt(arm * (below + above)) for arm in (below, above))
    return Systematic(name, errors, (middle - below, middle + above))


def _as_systematics(rule: Rule, chi: ChiFunction, detector: Detector, name: str) -> list[tuple[Systematic, ...]]:
    """The nuisance parameters of a built-in χ² function, as sys() blocks for the signal and for the background."""
    center, tilt_center = rule.background_center
    if chi.name == "chiNoSysSpectrum":
        return [(), ()]
    if chi.name == "chiSpectrumOnly":
        return [(Systematic(f"{name}_signal", (_FREE,)),), ()]
    if chi.name == "chiSpectrumTilt" and center and not tilt_center:
        low, high = detector.energy_range
        # GLoBES's signal tilt is across the whole range, and its background tilt is for each GeV.
        return [
            (_norm_and_tilt(f"{name}_signal", chi.errors[0], chi.errors[1] / (high - low), detector),),
            (_norm_and_tilt(f"{name}_background", chi.errors[2] / center, chi.errors[3] / center, detector),),
        ]
    raise InputError(
        f"cannot export rule {rule.name!r}: AEDL has no way to share the nuisance parameters of its {chi.name} among "
        "event classes, or to add others to it. Give the rule chiMultiExp or chiSpectrumTilt, with no background tilt "
        "at its centre, or export without classes and added systematics"
    )


def with_chi_multi_exp(rule: Rule, is_shared: bool, has_effects: bool, detector: Detector, name: str) -> Rule:
    """The rule with chiMultiExp wherever classes share its own nuisance parameters, or more are to be added.

    That function ignores the background's centre, which therefore goes into the terms.
    """
    needs_multi = {
        "on": (is_shared and rule.chi_on.errors) or (has_effects and rule.chi_on.name != _MULTI.name),
        "off": is_shared and rule.chi_off.errors,
    }
    states = [state for state, is_needed in needs_multi.items() if is_needed]
    center = rule.background_center[0]
    if states and center != 1:
        states = [state for state in ("on", "off") if state in states or getattr(rule, f"chi_{state}").errors]
    for state in states:
        lists = _as_systematics(rule, getattr(rule, f"chi_{state}"), detector, f"{name}_{state}")
        signal, background = (
            tuple(
                replace(term, systematics_on=listed) if state == "on" else replace(term, systematics_off=listed)
                for term in terms
            )
            for terms, listed in zip((rule.signal, rule.background), lists, strict=True)
        )
        rule = replace(rule, signal=signal, background=background)
        rule = replace(rule, chi_on=_MULTI) if state == "on" else replace(rule, chi_off=_MULTI)
    if not states:
        return rule
    background = tuple(replace(term, coefficient=term.coefficient * center) for term in rule.background)
    return replace(rule, background=background, background_center=(1.0, 0.0))


def _matrices(terms: list[Term]) -> Iterator[tuple[Channel, Array]]:
    """The sum of the terms, as one signed matrix for each source of events."""
    sources: dict[Hashable, tuple[Channel, Array]] = {}
    for term in terms:
        channel, shape = term.channel, term.shape if isinstance(term, ShapedTerm) else 1.0
        parts = [(channel, (shape * channel.post_efficiency)[:, None] * channel.smearing.matrix)]
        if channel.post_background.any():
            # Listed counts may not be negative, so they become a matrix that acts on a single true event.
            one = np.eye(1, len(channel.pre_background))[0]
            carrier = replace(channel, pre_efficiency=0 * one, pre_background=one)
            parts.append((carrier, np.outer(shape * channel.post_background, one)))
        for source, matrix in parts:
            first, total = sources.get(source.source, (source, 0 * matrix))
            sources[source.source] = first, total + term.coefficient * matrix
    return ((source, matrix) for source, matrix in sources.values() if matrix.any())


def _signed(
    terms: list[Term], sign: int, label: str, decimals: int, systematics: tuple[Systematic, ...] = ()
) -> Iterator[Term]:
    """The sum of the terms, times ``sign``.

    In AEDL only a smearing matrix may be negative, and only down to −1. So the sign goes into the matrix, and the size
    into the coefficient.
    """
    for source, matrix in _matrices(terms):
        scale, ones = float(np.abs(matrix).max()), np.ones(len(matrix))
        name = f"{source.name}_{label}"
        smearing = Smearing(name, (sign * matrix / scale).round(decimals) + 0.0)
        channel = replace(source, name=name, smearing=smearing, post_efficiency=ones, post_background=0 * ones)
        yield Term(scale, channel, systematics)


def _can_share(term: Term, acting: list[tuple[Systematic, ShapedTerm]]) -> bool:
    is_plain = not term.channel.post_background.any() and term.channel.smearing.matrix.max() <= 1
    return is_plain and len({systematic for systematic, _ in acting}) == len(acting) > 1


def _sharing_a_matrix(term: Term, acting: list[tuple[Systematic, ShapedTerm]]) -> Iterator[Term]:
    """Terms that add Σ a s X to a rule, for parameters a, factors s on the bins, and one of its own terms X.

    They need no new matrix but that of −X, which keeps the files short.

    Efficiencies may not be negative, so this is Σ (1 + a)(s + c) X − (1 + Σ a) c X − (Σ (s + c) − c) X.
    """
    channel = term.channel
    shapes = [effect.shape * np.ones(len(channel.post_efficiency)) for _, effect in acting]
    offset = 2 * np.abs(shapes).max()
    negative = Smearing(f"{channel.name}_minus", -channel.smearing.matrix + 0.0)

    def part(label: str, smearing: Smearing, factors: Array | float, *systematics: Systematic) -> Term:
        efficiency = factors * channel.post_efficiency
        changed = replace(channel, name=f"{channel.name}_{label}", smearing=smearing, post_efficiency=efficiency)
        return Term(term.coefficient, changed, systematics)

    for (systematic, _), shape in zip(acting, shapes, strict=True):
        yield part("plus", channel.smearing, shape + offset, systematic)
    yield part("offset", negative, offset, *(systematic for systematic, _ in acting))
    yield part("minus", negative, np.maximum(np.sum(shapes, axis=0) + (len(shapes) - 1) * offset, 0))


def with_effects(rule: Rule, variations: list[tuple[Systematic, tuple[ShapedTerm, ...]]]) -> Rule:
    """Add a × X to the rule, for each nuisance parameter a and its effect X.

    If X is one of the rule's terms, that takes a sys() on it. Otherwise it is written as the two terms (1 + a) X − X.
    """
    own = [*rule.signal, *rule.background]
    plus: list[Term] = []
    minus: list[Term] = []
    sharing: list[Term] = []
    done: set[tuple[Systematic, ShapedTerm]] = set()
    for term in own:
        acting = [
            (systematic, effect)
            for systematic, effects in variations
            for effect in effects
            if (effect.channel, effect.coefficient) == (term.channel, term.coefficient)
            and np.ndim(effect.shape)
            and (systematic, effect) not in done
        ]
        if _can_share(term, acting):
            sharing += _sharing_a_matrix(term, acting)
            done.update(acting)
    for systematic, terms in variations:
        others: list[Term] = []
        for term in (each for each in terms if (systematic, each) not in done):
            same = [
                index
                for index, each in enumerate(own)
                if (each.channel, each.coefficient) == (term.channel, term.coefficient)
                and np.all(term.shape == 1)
                and systematic not in each.systematics_on
            ]
            if same:
                own[same[0]] = replace(own[same[0]], systematics_on=(*own[same[0]].systematics_on, systematic))
            else:
                others.append(term)
        plus += _signed(others, 1, "plus", _DECIMALS, (systematic,))
        minus += _signed(others, -1, "minus", _DECIMALS)
    # Pairs that come first cancel exactly in GLoBES's running sum, so that an empty bin stays empty.
    added = [term for pair in zip(plus, minus, strict=True) for term in pair]
    if len(added) + len(sharing) + len(own) > MOST_TERMS:
        added = [*plus, *_signed(minus, 1, "all", 2 * _DECIMALS)]
    count = len(rule.signal)
    return replace(rule, signal=(*added, *own[:count], *sharing), background=tuple(own[count:]))
