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
    """Write a definition as AEDL, with all the tables that it needs. No file is overwritten.

    A detector that is past GLoBES's limits is spread over several ``#DETECTOR#`` sections, with its rules in their
    order.

    Args:
        definition: The definition, such as ``read`` gives.
        directory: The folder to write to.
        header: Text that is written as a comment at the top.
        name: The name of the main file, without ``.glb``.

    Returns:
        The path of the main file.

    >>> import globes_bridge
    >>> from importlib.resources import files
    >>> folder = files("nuosc_dnn") / "data" / "dune"
    >>> definition = globes_bridge.read(folder / "dune.glb")
    >>> globes_bridge.write(definition, getfixture("tmp_path") / "copy", name="mine").name
    'mine.glb'
    """
    stem = identifier(name)
    _save(Path(directory), Document(definition, stem, header).files)
    return Path(directory) / f"{stem}.glb"


def write_smearing(
    smearings: Iterable[Smearing], path: str | Path, header: str = "", channels: Sequence[Channel] = ()
) -> Path:
    """Write migration matrices as ``energy()`` blocks, to be included in a definition with the same bins.

    Args:
        smearings: The matrices, each with its name.
        path: The file to write.
        header: Text that is written as a comment at the top.
        channels: Channels of that definition. Each is opened again in the file, so that it takes its matrix and its
            efficiencies from there.

    Returns:
        The path of the file.

    >>> import globes_bridge
    >>> import numpy as np
    >>> perfect = globes_bridge.Smearing("perfect", np.eye(2))
    >>> globes_bridge.write_smearing([perfect], getfixture("tmp_path") / "smearing.inc").name
    'smearing.inc'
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
