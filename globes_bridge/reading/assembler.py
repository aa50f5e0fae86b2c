"""Builds detectors from sections, with every reference and size checked."""

import re
from functools import cache, partial

import numpy as np

from globes_bridge.model import Array, Channel, Detector, Smearing, Systematic
from globes_bridge.reading import earth, limits, rules, smearing, tables
from globes_bridge.reading.blocks import Block, DetectorSection
from globes_bridge.reading.files import Files

# GLoBES takes the first letter, followed by any letters of the flavour's name.
_FLAVOUR = re.compile(r"(NOSC_)?(?:(e[lectron]*)|(m[uon]*)|(t[au]*))", re.IGNORECASE)
_CHANNEL_FORM = "@channel takes #flux : + or - : initial flavour : final flavour : #cross : #energy"


class Assembler:
    """Builds the detectors of one definition. A table that several of them inherit is read only once."""

    def __init__(self, files: Files) -> None:
        self._flux = cache(partial(tables.flux, files))
        self._cross_section = cache(partial(tables.cross_section, files))
        self._systematics: dict[Block, Systematic] = {}
        self._matrix_entries = 0

    def detector(self, section: DetectorSection) -> Detector:
        settings = section.settings
        bins, sampling = section.bins(), section.sampling()
        smearings = self.smearings(section, bins.edges, sampling.centers)
        channels = {
            block.name: self._channel(block, section, smearings, sampling.centers)
            for block in section.of_kind("channel")
        }
        lengths, densities = earth.profile(settings)
        return Detector(
            target_mass=settings["$target_mass"],
            lengths=lengths,
            densities=densities,
            filter_width=settings.get("$filter_value", 0.0) * settings.get("$filter_state", 1),
            bin_edges=bins.edges,
            sampling_edges=sampling.edges,
            sampling_widths=sampling.widths,
            channels=tuple(channels.values()),
            rules=tuple(
                rules.rule(block, section, bins.centers, channels, self._systematic)
                for block in section.of_kind("rule")
            ),
            emax=None if np.isclose(bins.edges[-1], settings["$emax"], rtol=1e-12, atol=0) else settings["$emax"],
        )

    def smearings(self, section: DetectorSection, bin_edges: Array, energies: Array) -> dict[str, Smearing]:
        bins, points = len(bin_edges) - 1, len(energies)
        blocks = section.of_kind("energy")
        self._matrix_entries += len(blocks) * bins * points
        if self._matrix_entries > limits.MATRIX_ENTRIES:
            raise blocks[-1].place.error(f"the matrices are past the limit of {limits.MATRIX_ENTRIES:,} entries in all")
        filter_value = section.settings.get("$filter_value", 0.0)
        return {
            block.name: Smearing(block.name[1:], smearing.listed(block, bins, points))
            if "@energy" in block
            else Smearing(block.name[1:], *smearing.gaussian(block, bin_edges, energies, filter_value))
            for block in blocks
        }

    def _systematic(self, block: Block) -> Systematic:
        if block not in self._systematics:
            # In GLoBES, systematics of the same name before and after a #NEXT# are different parameters.
            name, taken = block.name[1:], {known.name for known in self._systematics.values()}
            while name in taken:
                name += "_next"
            self._systematics[block] = rules.systematic(block, name)
        return self._systematics[block]

    def _channel(
        self, block: Block, section: DetectorSection, smearings: dict[str, Smearing], energies: Array
    ) -> Channel:
        items, place = block["@channel"], block.places["@channel"]
        if len(items) != 6 or not all(isinstance(item, str) for item in items) or items[1] not in ("+", "-"):
            raise place.error(_CHANNEL_FORM)
        initial, final = (_FLAVOUR.fullmatch(word) for word in items[2:4])
        if not (initial and final):
            raise place.error(f"unknown flavour {items[3 if initial else 2]!r}: write e, m or t, or NOSC_ before one")
        matrix = smearings[section.named(items[5], place, "energy").name]

        def per_bin(when: str, what: str, default: float) -> Array:
            keyword = f"@{when}_smearing_{what}"
            count, each = (len(energies), "sampling point") if when == "pre" else (len(matrix.matrix), "bin")
            return block.sized(keyword, count, each) if keyword in block else np.full(count, default)

        return Channel(
            name=block.name[1:],
            flux=self._flux(section.named(items[0], place, "nuflux", "flux")),
            sign=1 if items[1] == "+" else -1,
            initial="emt".index(initial[initial.lastindex or 0][0].lower()),
            final="emt".index(final[final.lastindex or 0][0].lower()),
            oscillates=not (initial[1] or final[1]),
            cross_section=self._cross_section(section.named(items[4], place, "cross")),
            smearing=matrix,
            pre_efficiency=per_bin("pre", "efficiencies", 1.0),
            pre_background=per_bin("pre", "background", 0.0),
            post_efficiency=per_bin("post", "efficiencies", 1.0),
            post_background=per_bin("post", "background", 0.0),
        )
