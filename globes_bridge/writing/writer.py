"""Writing a whole definition, or smearing matrices alone."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from globes_bridge.errors import AedlError
from globes_bridge.model import Channel, Definition, Smearing
from globes_bridge.writing.blocks import channel_settings
from globes_bridge.writing.document import Document
from globes_bridge.writing.sections import smearings_of
from globes_bridge.writing.text import Names, block, comment, energy_block, identifier


def _save(directory: Path, texts: Mapping[str, str]) -> None:
    for name in texts:
        if (directory / name).exists():
            raise AedlError(f"{directory / name} exists. Choose another folder")
    directory.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (directory / name).write_text(text, encoding="utf-8", newline="\n")


def write(definition: Definition, directory: str | Path, header: str = "", name: str = "experiment") -> Path:
    """A self-contained definition: ``name``.glb, whose path is returned, and its tables. Nothing is overwritten.

    A detector past GLoBES's limits is spread over #DETECTOR# sections, with its rules in their order.
    """
    stem = identifier(name)
    _save(Path(directory), Document(definition, stem, header).files)
    return Path(directory) / f"{stem}.glb"


def write_smearing(
    smearings: Iterable[Smearing], path: str | Path, header: str = "", channels: Sequence[Channel] = ()
) -> Path:
    """An ``energy()`` block for each matrix, to be included in a definition with the same bins.

    ``channels`` of that definition are opened again, to take their matrices and efficiencies from here.
    """
    names = Names()

    def name(item: Channel | Smearing) -> str:
        return names(item, item.name)

    references = {
        channel: (
            name(channel),
            *(names((type(each).__name__, each.name), each.name) for each in (channel.flux, channel.cross_section)),
        )
        for channel in channels
    }
    matrices = dict.fromkeys([*smearings, *smearings_of(channels)])
    text = [comment(header), *(energy_block(name(each), each.name, each.matrix) for each in matrices)]
    for channel, (own, flux, cross_section) in references.items():
        settings = channel_settings(channel, flux, cross_section, name(channel.smearing), in_full=True)
        text.append(block("channel", own, channel.name, settings))
    _save(Path(path).parent, {Path(path).name: "\n".join(text)})
    return Path(path)
