"""An MkDocs hook that writes the reference from the code.

In a page, ``<!-- commands -->`` becomes the help of every command, and ``<!-- names of PACKAGE -->`` becomes the
docstring of every name that the package's ``__init__.pyi`` exports.
"""

import ast
import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import typer

from nuosc_dnn.cli.main import app

ROOT = Path(__file__).parents[2]

# The heading for the names of each folder or file. Any other is headed by its own name.
HEADINGS = {
    "core": "Errors, results and settings",
    "detector": "The detector",
    "experiment": "Experiments",
    "fit": "Fits",
    "link": "Running GLoBES",
    "model": "The parts of a definition",
    "reco": "Energy reconstruction",
    "response": "Responses",
    "sensitivity": "Sensitivities",
    "workflows": "Whole analyses",
}


def _help_pages(command: Any, name: str, parent: typer.Context | None = None) -> Iterator[str]:
    context = typer.Context(command, info_name=name, parent=parent, terminal_width=78)
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    for child_name, child in getattr(command, "commands", {}).items():
        yield from _help_pages(child, child_name, context)


def _docstrings(package: str) -> Iterator[str]:
    stub = ast.parse(ROOT.joinpath(*package.split("."), "__init__.pyi").read_text(encoding="utf-8"))
    imports = [line for line in stub.body if isinstance(line, ast.ImportFrom) and line.module]
    for folder, lines in groupby(imports, key=lambda line: line.module.split(".")[0]):
        yield f"## {HEADINGS.get(folder, folder.replace('_', ' ').capitalize())}\n"
        for name, module in sorted((each.name, line.module) for line in lines for each in line.names):
            yield f"::: {package}.{module}.{name}\n"


def on_page_markdown(markdown: str, **_: Any) -> str:
    if "<!-- commands -->" in markdown:
        return markdown.replace("<!-- commands -->", "\n".join(_help_pages(typer.main.get_command(app), "nuosc")))
    return re.sub(r"<!-- names of ([\w.]+) -->", lambda found: "\n".join(_docstrings(found[1])), markdown)
