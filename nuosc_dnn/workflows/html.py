"""A self-contained HTML page. All text is escaped."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Template

from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.core.result import Table

_PAGE = """\
<!DOCTYPE html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{{ title }}</title><style>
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
</style><h1>{{ title }}</h1>
{% for section in sections %}
  {% if section.title %}<h2>{{ section.title }}</h2>{% endif %}
  {% for part in section.parts %}
    {% if part is string %}<p>{{ part }}</p>
    {% elif part.html is defined %}<div class="table">{{ part.html() | safe }}</div>
    {% else %}<img alt="{{ section.title }}" src="data:image/png;base64,{{ base64(part.read_bytes()).decode() }}">
    {% endif %}
  {% endfor %}
{% endfor %}
<h2>Provenance</h2><details><summary>Versions, inputs and settings</summary>
<pre>{{ provenance.model_dump_json(indent=1) }}</pre></details></html>
"""


@dataclass(frozen=True)
class Section:
    """``parts`` are paragraphs, tables, and the paths of PNG files, in order."""

    title: str
    parts: Sequence[str | Table | Path]


def write_page(path: Path, title: str, sections: Sequence[Section], provenance: Provenance) -> None:
    page = Template(_PAGE, autoescape=True, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True)
    text = page.render(title=title, sections=sections, provenance=provenance, base64=b64encode)
    path.write_text(text, encoding="utf-8")
