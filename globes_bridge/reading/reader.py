"""Reading a whole definition, with a check of its channels, or a file of smearing matrices."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import Path
from types import MappingProxyType

import numpy as np

from globes_bridge.errors import AedlError, AedlWarning
from globes_bridge.model import Array, Channel, Definition, Detector
from globes_bridge.reading.assembler import Assembler
from globes_bridge.reading.blocks import DetectorSection
from globes_bridge.reading.files import Files, Place
from globes_bridge.reading.interpreter import Interpreter
from globes_bridge.reading.syntax import parse

Variables = Mapping[str, float | Sequence[float]]
NO_VARIABLES: Variables = MappingProxyType({})
_FLAVOURS = ("νe", "νμ", "ντ")


def _sections(files: Files, text: str, variables: Variables, engines: Collection[str] = ()) -> list[DetectorSection]:
    values = {name: np.array(value, dtype=float)[()] for name, value in variables.items()}
    return Interpreter(values, Place(files.entry, 1), engines).run(parse(files, text))


def read(
    path: str | Path,
    variables: Variables = NO_VARIABLES,
    search_path: Sequence[str | Path] = (),
    engines: Collection[str] = (),
) -> Definition:
    """Read an experiment's definition in AEDL, the language of GLoBES, as GLoBES 3.2.18 understands it.

    Included files are looked for beside this one, in the working directory, in ``search_path`` and in ``GLB_PATH``.

    Args:
        path: The path of the ``.glb`` file.
        variables: Values that are set before the first line, as by ``glbDefineAEDLVariable``. A name with a % takes a
            list.
        search_path: More folders in which to look for the files that the definition includes.
        engines: The names of the oscillation engines that the caller knows. A file that names any other
            ``$oscillation_engine`` is refused.

    >>> import globes_bridge
    >>> from importlib.resources import files
    >>> folder = files("nuosc_dnn") / "data" / "dune"
    >>> definition = globes_bridge.read(folder / "dune.glb")
    >>> [rule.name for rule in definition.detectors[0].rules]
    ['nue_app', 'nuebar_app', 'numu_dis', 'numubar_dis']
    """
    files = Files(Path(path), search_path)
    text = files.text(files.entry)
    if not text.lstrip().startswith("%!GLoBES"):
        raise Place(files.entry, 1).error("not an AEDL definition, whose first line is %!GLoBES")
    with np.errstate(all="ignore"):  # values that are not finite are refused where they are used
        assembler = Assembler(files)
        detectors = tuple(assembler.detector(section) for section in _sections(files, text, variables, engines))
        if not any(detector.rules for detector in detectors):
            raise AedlError(f"{path}: the definition has no rule()")
        _check_channels(files.entry, detectors)
    return Definition(detectors, tuple(dict.fromkeys(files.opened)))


def read_smearing(
    path: str | Path,
    bin_edges: Array,
    sampling_edges: Array,
    variables: Variables = NO_VARIABLES,
    search_path: Sequence[str | Path] = (),
) -> dict[str, Array]:
    """Read the migration matrices of a file of ``energy()`` blocks.

    Such a file does not state its bins, so only the sizes of the matrices can be checked against the given ones.

    Args:
        path: The path of the file.
        bin_edges: The edges of the bins of reconstructed energy, in GeV.
        sampling_edges: The edges of the bins of true energy, in GeV.
        variables: Values of AEDL variables, by name. They are set before the definition is read.
        search_path: More folders in which to look for the files that the definition includes.

    Returns:
        Each matrix by its name, indexed as [reconstructed bin, true bin].

    >>> import globes_bridge
    >>> import numpy as np
    >>> path, edges = getfixture("tmp_path") / "smearing.inc", np.array([1.0, 2.0, 3.0])
    >>> _ = globes_bridge.write_smearing([globes_bridge.Smearing("perfect", np.eye(2))], path)
    >>> globes_bridge.read_smearing(path, edges, edges)["perfect"].tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    files = Files(Path(path), search_path)
    with np.errstate(all="ignore"):
        section = _sections(files, files.text(files.entry), variables)[-1]
        smearings = Assembler(files).smearings(section, bin_edges, (sampling_edges[1:] + sampling_edges[:-1]) / 2)
    if not smearings:
        raise AedlError(f"{path}: holds no energy() block")
    return {smearing.name: smearing.matrix for smearing in smearings.values()}


def _why_empty(path: Path, detector: Detector) -> dict[Channel, str]:
    """For each channel that has no events at all, the reason."""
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


def _check_channels(path: Path, detectors: tuple[Detector, ...]) -> None:
    """Give one warning for all signal channels that have no events, and one for all such backgrounds."""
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
