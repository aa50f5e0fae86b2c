"""The entry point: gathers the commands, and turns bad input into one message and exit status 2."""

import atexit
import gc
import signal
import sys
import warnings
from io import TextIOWrapper
from typing import Annotated, Any

import typer

from nuosc_dnn.cli.commands import fit, gains, reconstruction, reproduction, sensitivity
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.progress import show_progress

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for module in (gains, sensitivity, fit, reconstruction, reproduction):
    app.add_typer(module.app)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("nuosc-dnn"))
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """What is a better neutrino energy reconstruction worth, in exposure? Start with `nuosc compare`."""


def _print_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"warning: {message}", file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    from globes_bridge.errors import AedlError

    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # results hold Greek letters, whatever the locale
    show_progress()
    with warnings.catch_warnings():
        warnings.showwarning = _print_warning
        try:
            app(arguments, prog_name="nuosc")
        except (InputError, AedlError, OSError) as error:
            is_about_file = isinstance(error, OSError) and error.filename
            print("error:", f"{error.filename}: {error.strerror}" if is_about_file else error, file=sys.stderr)  # type: ignore[union-attr]
            sys.exit(2)
        except ModuleNotFoundError as error:
            if error.name != "torch":
                raise
            print("error: training needs PyTorch. Run `pip install torch`; pytorch.org has CPU builds", file=sys.stderr)
            sys.exit(2)


def script() -> None:
    """``main`` in a process of its own."""
    # The libraries make very many objects, and searching those for garbage would take a third of a short run.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # A batch system ends a job with SIGTERM, which would otherwise skip the removal of scratch files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    main()
