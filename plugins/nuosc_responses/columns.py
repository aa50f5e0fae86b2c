"""Responses from tables: of an energy alone, or of a whole selection."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import nuosc_dnn as nd

Files = str | Path | Sequence[str | Path]


def _texts(**options: Any) -> dict[str, Any]:
    """A config gives a constant such as `weight: 1` as a number, and a formula is text."""
    return {name: None if value is None else str(value) for name, value in options.items()}


@nd.table_plugin
def columns(
    file: Files,
    true_energy: str,
    reco_energy: str,
    *,
    weight: str | float | None = None,
    flavour: str | int | None = None,
    event_class: str | None = None,
    charged_current: str | int | None = None,
    select: str | None = None,
    generated: str | None = None,
    unit: str = "GeV",
    tree: str | None = None,
    decimal: Literal[".", ","] | None = None,
    shape: nd.Shape = "full",
    class_migration: float = 0.3,
    stand_in: bool = False,
    classes_know_sign: bool = False,
) -> nd.TableResponse:
    """Columns of true and reconstructed energy in ROOT trees, Parquet or CSV files."""
    return nd.TableResponse(
        file,
        true_energy,
        {"": nd.SampleColumns(reco_energy, select, event_class)},
        **_texts(weight=weight, flavour=flavour, charged_current=charged_current, generated=generated),
        unit=unit,
        tree=tree,
        decimal=decimal,
        shape=shape,
        class_migration=class_migration,
        stand_in=stand_in,
        classes_know_sign=classes_know_sign,
    )


@nd.table_plugin
def selection(
    file: Files,
    true_energy: str,
    flavour: str | int,
    samples: Mapping[str, nd.SampleColumns],
    *,
    charged_current: str | int | None = None,
    weight: str | float | None = None,
    generated: str | None = None,
    unit: str = "GeV",
    tree: str | None = None,
    decimal: Literal[".", ","] | None = None,
    class_migration: float = 0.3,
    classes_know_sign: bool = False,
    uncut: bool = False,
) -> nd.TableResponse:
    """A table's cuts, energies and classes for each sample, which give the efficiencies and backgrounds too."""
    return nd.TableResponse(
        file,
        true_energy,
        samples,
        **_texts(weight=weight, flavour=flavour, charged_current=charged_current, generated=generated),
        unit=unit,
        tree=tree,
        decimal=decimal,
        class_migration=class_migration,
        classes_know_sign=classes_know_sign,
        uncut=uncut,
    )
