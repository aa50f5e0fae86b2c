"""The options that say where long work runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from nuosc_dnn.core.parallel import Compute

Threads = Annotated[int | None, typer.Option("--threads", min=1, help="Threads on this machine. [default: all cores]")]
Scheduler = Annotated[
    str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Run on the dask cluster with this scheduler.")
]
Checkpoints = Annotated[
    Path | None, typer.Option("--checkpoints", metavar="DIR", help="Keep finished work here, and resume from it.")
]


def chosen_compute(threads: Threads = None, scheduler: Scheduler = None, checkpoints: Checkpoints = None) -> "Compute":
    from nuosc_dnn.core.parallel import Compute, connect

    return Compute(threads, None if scheduler is None else connect(scheduler), checkpoints)
