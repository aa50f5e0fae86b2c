"""Responses from tables: of an energy alone, or of a whole selection."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

import nuosc_dnn as nd

Files = str | Path | Sequence[str | Path]

# The far detector's CAFs of the DUNE TDR, with the cuts of arXiv:2006.16043.
_FIDUCIAL = "abs(vtx_x) < 310 && abs(vtx_y) < 550 && 50 < vtx_z < 1244"
_NUE_CUT, _NUMU_CUT = "cvnnue > nue_cut && cvnnumu < numu_cut", "cvnnumu > numu_cut && cvnnue < nue_cut"
_TDR = {
    "true_energy": "Ev",
    "flavour": "nuPDG",
    "charged_current": "isCC",
    "constants": {"nue_cut": 0.85, "numu_cut": 0.5},
}
_TDR_SAMPLES = {
    "nue*": {"select": _NUE_CUT, "reco_energy": "Ev_reco_nue"},
    "numu*": {"select": _NUMU_CUT, "reco_energy": "Ev_reco_numu"},
}
_SELECTION_PRESETS = {"dune-tdr": _TDR | {"generated": _FIDUCIAL, "samples": _TDR_SAMPLES}}
# For the energy alone, the experiment keeps its own efficiencies. So only the signal events that pass the cuts count.
_ENERGY_PRESETS = {
    "dune-tdr": _TDR
    | {
        "generated": f"{_FIDUCIAL} && where(abs(nuPDG) == 14, {_NUMU_CUT}, {_NUE_CUT})",
        "reco_energy": "where(abs(nuPDG) == 14, Ev_reco_numu, Ev_reco_nue)",
    }
}


def _merged(preset: Any, given: Any) -> Any:
    """Lay the given options over a preset's. In a nested mapping, only the keys that are given are replaced."""
    if not (isinstance(preset, Mapping) and isinstance(given, Mapping)):
        return preset if given is None else given
    own = {str(key).lower() if str(key).lower() in preset else key: value for key, value in given.items()}
    return {key: _merged(preset.get(key), own.get(key)) for key in {**preset, **own}}


def _options(presets: Mapping[str, Any], preset: str | None, needed: Sequence[str], **given: Any) -> dict[str, Any]:
    """The options after the preset has filled in those that are not given. The ``needed`` ones must then be there."""
    name = (preset or "").lower().replace("_", "-")
    if preset is not None and name not in presets:
        raise nd.InputError(f"unknown preset {preset!r}. Choose from: {', '.join(presets)}")
    options = {key: value for key, value in _merged(presets.get(name, {}), given).items() if value is not None}
    if missing := [key for key in needed if key not in options]:
        raise nd.InputError(f"the plugin needs the option {' and '.join(missing)}, or a `preset`")
    return options


@nd.table_plugin
def columns(
    file: Files,
    true_energy: str | None = None,
    reco_energy: str | float | None = None,
    *,
    preset: str | None = None,
    weight: str | float | None = None,
    flavour: str | int | None = None,
    event_class: str | int | None = None,
    angle: str | None = None,
    charged_current: str | int | None = None,
    select: str | int | None = None,
    generated: str | int | None = None,
    constants: Mapping[str, float] | None = None,
    unit: str = "GeV",
    tree: str | None = None,
    decimal: Literal[".", ","] | None = None,
    shape: nd.Shape = "full",
    class_migration: float = 0.3,
    stand_in: bool = False,
    classes_know_sign: bool = False,
) -> nd.TableResponse:
    """Columns of true and reconstructed energy in ROOT trees, Parquet or CSV files."""
    truth = {"flavour": flavour, "charged_current": charged_current, "weight": weight, "generated": generated}
    energies = {"true_energy": true_energy, "reco_energy": reco_energy}
    options = _options(_ENERGY_PRESETS, preset, list(energies), **energies, **truth, constants=constants)
    return nd.TableResponse(
        file,
        samples={"": nd.SampleColumns(options.pop("reco_energy"), select, event_class)},
        **options,
        unit=unit,
        tree=tree,
        decimal=decimal,
        shape=shape,
        class_migration=class_migration,
        stand_in=stand_in,
        angle=angle,
        classes_know_sign=classes_know_sign,
    )


@nd.table_plugin
def selection(
    file: Files | None = None,
    true_energy: str | None = None,
    flavour: str | int | None = None,
    samples: Mapping[str, Any] | None = None,
    *,
    preset: str | None = None,
    charged_current: str | int | None = None,
    weight: str | float | None = None,
    generated: str | int | None = None,
    constants: Mapping[str, float] | None = None,
    systematics: Mapping[str, Any] | list[str] | str | None = None,
    unit: str = "GeV",
    tree: str | None = None,
    decimal: Literal[".", ","] | None = None,
    class_migration: float = 0.3,
    classes_know_sign: bool = False,
    uncut: bool = False,
    events: nd.Paths | nd.Source | None = None,
    detector: nd.Detector | None = None,
    seed: int = 0,
) -> nd.TableResponse | Callable[..., nd.Response]:
    """A whole selection: a cut, an energy and classes for each sample, which also give efficiencies and backgrounds.

    They are formulas of the columns in ``file`` or, from Python, functions of what ``detector`` sees of ``events``.
    """
    truth = {"true_energy": true_energy, "flavour": flavour, "charged_current": charged_current, "weight": weight}
    of_table = truth | {"generated": generated, "constants": constants, "systematics": systematics}
    if file is None:
        if not samples or any(each is not None for each in (preset, *of_table.values())):
            raise nd.InputError("the plugin needs the option file or, from Python, `samples` that are functions")
        settings: dict[str, Any] = {"detector": detector, "seed": seed, "class_migration": class_migration}
        return partial(nd.response_from_selection, samples, events, **settings)
    if events is not None or detector is not None:
        raise nd.InputError("a table is reconstructed already: give either `file`, or `events` and `detector`")
    return nd.TableResponse(
        file,
        **_options(_SELECTION_PRESETS, preset, ("true_energy", "flavour", "samples"), samples=samples, **of_table),
        unit=unit,
        tree=tree,
        decimal=decimal,
        class_migration=class_migration,
        classes_know_sign=classes_know_sign,
        uncut=uncut,
    )
