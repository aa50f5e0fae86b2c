"""Running the repository's benchmarks and examples as a user does, and reading what they print."""

import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parents[1]


def printed(script: str, *arguments: object, **variables: str) -> str:
    """What a script prints. It runs in a process and a folder of its own, with these environment variables added."""
    with TemporaryDirectory() as folder:
        command = [sys.executable, ROOT / script, *map(str, arguments)]
        return subprocess.check_output(command, cwd=folder, env=os.environ | variables, encoding="utf-8")


def printed_rows(script: str, *arguments: object, **variables: str) -> dict[str, dict[str, str]]:
    """The cells of the one table that a script prints, by the first cell of the row and the head of the column."""
    _title, header, _rule, *rows = (
        re.split(r" {2,}", x.strip()) for x in printed(script, *arguments, **variables).strip().splitlines()
    )
    return {row[0]: dict(zip(header[1:], row[1:], strict=False)) for row in rows}
