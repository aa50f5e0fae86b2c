"""A self-contained HTML page. All text is escaped."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.core.result import Table

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1a1a1a; background: #fff;
  max-width: 66rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #ddd }
img { max-width: 100% }
.table { overflow-x: auto; margin: 1.2rem 0 }
.table p { margin: .4rem 0; color: #444 }
table { border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums }
caption { text-align: left; font-weight: 600; white-space: nowrap }
th, td { padding: .2rem .5rem; text-align: right; white-space: nowrap; border-bottom: 1px solid #e5e5e5 }
th:first-child, td:first-child { text-align: left; padding-left: 0; white-space: normal }
pre { overflow-x: auto; font-size: .8rem }
"""


@dataclass(frozen=True)
class Section:
    """``parts`` are paragraphs, tables, and the paths of PNG files, in order."""

    title: str
    parts: Sequence[str | Table | Path]


def _part(part: str | Table | Path, title: str) -> str:
    if isinstance(part, Table):
        return f'<div class="table">{part.html()}</div>'
    if isinstance(part, Path):
        return f'<img alt="{escape(title)}" src="data:image/png;base64,{b64encode(part.read_bytes()).decode()}">'
    return f"<p>{escape(part)}</p>"


def write_page(path: Path, title: str, sections: Sequence[Section], provenance: Provenance) -> None:
    lines = [
        '<!DOCTYPE html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">',
        f"<title>{escape(title)}</title><style>{_STYLE}</style><h1>{escape(title)}</h1>",
    ]
    for section in sections:
        lines += [
            f"<h2>{escape(section.title)}</h2>" * bool(section.title),
            *(_part(part, section.title) for part in section.parts),
        ]
    record = escape(provenance.model_dump_json(indent=1))
    lines += [
        "<h2>Provenance</h2><details><summary>Versions, inputs and settings</summary>",
        f"<pre>{record}</pre></details></html>",
    ]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
