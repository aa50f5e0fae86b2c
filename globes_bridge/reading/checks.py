"""Channels that can have no events, or no finite number of them."""

import warnings
from functools import cache
from pathlib import Path

import numpy as np

from globes_bridge.errors import AedlError, AedlWarning
from globes_bridge.model import Channel, Detector

_FLAVOURS = ("νe", "νμ", "ντ")


def _why_empty(path: Path, detector: Detector) -> dict[Channel, str]:
    at_sampling_points = cache(lambda source: source.at(detector.sampling_centers))
    reasons = {}
    for channel in detector.channels:
        side = channel.sign < 0
        flux = at_sampling_points(channel.flux)[int(side), channel.initial]
        cross_section = at_sampling_points(channel.cross_section)[int(side), channel.final]
        if not np.isfinite(flux * cross_section).all():
            raise AedlError(
                f"{path}: the tables #{channel.flux.name} and #{channel.cross_section.name} "
                f"give no finite rate for channel #{channel.name}. Look for nan or inf in them"
            )
        is_possible = channel.oscillates or channel.initial == channel.final
        true = is_possible * flux * cross_section * channel.pre_efficiency + channel.pre_background
        if (channel.smearing.matrix @ true * channel.post_efficiency + channel.post_background).any():
            continue
        if not cross_section.any():
            reasons[channel] = f"the cross section #{channel.cross_section.name} is zero for {_FLAVOURS[channel.final]}"
        elif not flux.any():
            reasons[channel] = f"the flux #{channel.flux.name} is zero for {_FLAVOURS[channel.initial]}"
        else:
            reasons[channel] = "efficiency or smearing is zero" if is_possible else "NOSC_ joins two flavours"
    return reasons


def check_channels(path: Path, detectors: tuple[Detector, ...]) -> None:
    """One warning for all empty signal channels, and one for all empty backgrounds."""
    empty: dict[str, dict[str, str]] = {"signal": {}, "background": {}}
    for detector in detectors:
        reasons = _why_empty(path, detector)
        for role, found in empty.items():
            terms = (term for rule in detector.rules for term in getattr(rule, role) if term.coefficient)
            found |= {term.channel.name: reasons[term.channel] for term in terms if term.channel in reasons}
    for role, found in empty.items():
        if found:
            names = f" ({', '.join(f'#{name}' for name in found)})" if role == "signal" or len(found) < 3 else ""
            subject = f"1 {role} channel{names} has" if len(found) == 1 else f"{len(found)} {role} channels{names} have"
            causes = "; ".join(dict.fromkeys(found.values()))
            warnings.warn(f"{path.name}: {subject} no events: {causes}", AedlWarning, stacklevel=3)
