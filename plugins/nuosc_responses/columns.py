"""Responses from the true and reconstructed energies in a table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import nuosc_dnn as nd


def columns(
    file: str | Path | Sequence[str | Path],
    true_energy: str,
    reco_energy: str,
    *,
    weight: str | float | None = None,
    flavour: str | int | None = None,
    event_class: str | None = None,
    charged_current: str | int | None = None,
    select: str | None = None,
    unit: str = "GeV",
    tree: str | None = None,
    decimal: Literal[".", ","] | None = None,
    shape: nd.Shape = "full",
    class_migration: float | None = None,
    compute: nd.Compute | None = None,
) -> nd.Response:
    """Columns of true and reconstructed energy in ROOT trees, Parquet or CSV files."""

    def text(given: str | float | None) -> str | None:
        return None if given is None else str(given)

    return nd.response_from_columns(
        file,
        true_energy,
        reco_energy,
        weight=text(weight),
        flavour=text(flavour),
        event_class=event_class,
        charged_current=text(charged_current),
        select=select,
        unit=unit,
        tree=tree,
        decimal=decimal,
        shape=shape,
        class_migration=class_migration,
        compute=compute,
    )
