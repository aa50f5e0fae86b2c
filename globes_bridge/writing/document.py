"""A whole definition as the texts of its files."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from globes_bridge.errors import AedlError
from globes_bridge.model import Channel, CrossSection, Definition, Detector, Flux, Smearing, Systematic, Table
from globes_bridge.writing import blocks
from globes_bridge.writing.sections import (
    MOST_BLOCKS,
    MOST_DETECTORS,
    MOST_SYSTEMATICS,
    MOST_TABLES,
    sections,
    smearings_of,
)
from globes_bridge.writing.text import Names, block, comment, energy_block, quoted, table_text

Item = TypeVar("Item", Channel, Smearing)

_HOW_TO_LOAD = "Start GLoBES in this folder, or add the folder to GLB_PATH."
_WHY_SECTIONS = """
GLoBES allows 64 channels in one experiment, so the rules are spread over #DETECTOR# sections. Fit with GLB_ALL.
The sections share their sys() parameters. GLoBES gives each a density parameter of its own: fix these, or tie
them together in your prior function."""


def _numbered(names: Sequence[str]) -> Iterator[tuple[str, int]]:
    """Give each name together with the number of times that it has come before."""
    seen: Counter[str] = Counter()
    for name in names:
        yield name, seen[name]
        seen[name] += 1


def _refuse_past(found: int, most: int, what: str) -> None:
    if found > most:
        raise AedlError(f"the definition has {found} {what}, and GLoBES takes {most}")


class Document:
    """A definition as AEDL text. ``files`` maps the name of each file to its contents."""

    def __init__(self, definition: Definition, stem: str, header: str) -> None:
        self.files: dict[str, str] = {}
        self._stem, self._header, self._names = stem, header, Names()
        parts = [section for detector in definition.detectors for section in sections(detector)]
        _refuse_past(len(parts), MOST_DETECTORS, "detector sections")
        # Rules get their names first, so that they keep them if another block wants the same.
        rule_names = [self._unique("rule", [rule.name for rule in part.rules]) for part in parts]
        channel_names = self._slots("channel", [part.channels for part in parts])
        smearing_names = self._slots("smearing", [smearings_of(part.channels) for part in parts])
        advice = _HOW_TO_LOAD + (_WHY_SECTIONS if len(parts) > len(definition.detectors) else "")
        text = [f'%!GLoBES\n{comment(header)}{comment(advice)}$version = "3.2.18"\n', *self._shared(parts)]
        self._channel_slots: dict[str, None] = {}
        self._smearing_slots: dict[str, None] = {}
        for index, part in enumerate(parts):
            text += ["#DETECTOR#\n"] if index else []
            text += self._section(part, channel_names[index], smearing_names[index], rule_names[index])
        self.files[f"{stem}.glb"] = "\n".join(text)

    def _unique(self, kind: str, wanted: Sequence[str]) -> list[str]:
        return [self._names((kind, name, repeat), name) for name, repeat in _numbered(wanted)]

    def _slots(self, kind: str, parts: Sequence[Sequence[Item]]) -> list[dict[Item, str]]:
        """Name the channels or the matrices of each section.

        A section inherits all earlier names, and those count towards GLoBES's limit. If there would be too many, every
        section uses the same numbered names instead.
        """
        wanted = [[item.name for item in part] for part in parts]
        if len({key for names in wanted for key in _numbered(names)}) > MOST_BLOCKS:
            wanted = [[f"{kind}_{index + 1}" for index in range(len(part))] for part in parts]
        return [
            dict(zip(part, self._unique(kind, names), strict=True)) for part, names in zip(parts, wanted, strict=True)
        ]

    def _name(self, item: Flux | CrossSection | Systematic) -> str:
        if isinstance(item, Systematic):
            return self._names(("sys", item.name), item.name)
        scale = (item.time, item.power, item.norm) if isinstance(item, Flux) else ()
        return self._names((item.name, item.table, scale), item.name)

    def _file(self, name: str, suffix: str, text: str) -> str:
        # The number keeps names apart that differ only in letter case, which some file systems ignore.
        file = f"{self._stem}_{len(self.files) + 1}_{name}{suffix}"
        self.files[file] = text
        return file

    def _table(self, name: str, table: Table, columns: str) -> str:
        return self._file(name, ".dat", table_text(table, f"{columns} of nu_e, nu_mu, nu_tau and their antiparticles"))

    def _shared(self, parts: list[Detector]) -> Iterator[str]:
        """Give the blocks that all sections share: the fluxes, the cross sections and the systematics."""
        channels = [channel for part in parts for channel in part.channels]
        terms = [term for part in parts for rule in part.rules for term in (*rule.signal, *rule.background)]
        fluxes = {self._name(channel.flux): channel.flux for channel in channels}
        cross_sections = {self._name(channel.cross_section): channel.cross_section for channel in channels}
        systematics = {self._name(each): each for term in terms for each in term.systematics_on + term.systematics_off}
        _refuse_past(len(fluxes), MOST_TABLES, "fluxes")
        _refuse_past(len(cross_sections), MOST_TABLES, "cross sections")
        _refuse_past(len(systematics), MOST_SYSTEMATICS, "sys() parameters")
        for name, flux in fluxes.items():
            file = self._table(name, flux.table, "E in GeV; the flux")
            yield block("nuflux", name, flux.name, blocks.flux_settings(flux, file))
        for name, cross_section in cross_sections.items():
            file = self._table(name, cross_section.table, "log10(E/GeV); sigma/E")
            yield block("cross", name, cross_section.name, [("@cross_file", quoted(file))])
        for name, systematic in systematics.items():
            yield block("sys", name, systematic.name, blocks.systematic_settings(systematic))

    def _section(
        self, part: Detector, channels: dict[Channel, str], smearings: dict[Smearing, str], rules: list[str]
    ) -> Iterator[str]:
        yield "".join(f"{keyword} = {value}\n" for keyword, value in blocks.detector_settings(part))
        # Inherited blocks that this section does not need are redefined as empty, since their size may not fit it.
        first = part.channels[0]
        unused = replace(
            first, name="unused", post_efficiency=0 * first.post_efficiency, post_background=0 * first.post_background
        )
        blank = Smearing("unused", np.zeros_like(first.smearing.matrix))
        matrices = dict.fromkeys(self._smearing_slots, blank) | {name: each for each, name in smearings.items()}
        text = "".join(energy_block(name, each.name, each.matrix) for name, each in matrices.items())
        yield f"include {quoted(self._file('smearing', '.inc', comment(self._header) + text))}\n"
        defined = dict.fromkeys(self._channel_slots, unused) | {name: each for each, name in channels.items()}
        for name, channel in defined.items():
            references = self._name(channel.flux), self._name(channel.cross_section), smearings[channel.smearing]
            settings = blocks.channel_settings(channel, *references, in_full=name in self._channel_slots)
            yield block("channel", name, channel.name, settings)
        self._smearing_slots, self._channel_slots = dict.fromkeys(matrices), dict.fromkeys(defined)

        def name_of(item: Channel | Systematic) -> str:
            return channels[item] if isinstance(item, Channel) else self._name(item)

        for name, rule in zip(rules, part.rules, strict=True):
            yield block("rule", name, rule.name, blocks.rule_settings(rule, part, name_of))
