import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import nuosc_dnn as nd
from nuosc_dnn.workflows.config import Config, Definition

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", ["docs/guide.md", "docs/plugins.md", "docs/fits.md", "docs/new_physics.md"])
def test_the_python_on_a_page_runs(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page, "python")), {})
    plt.close("all")
    assert capsys.readouterr().out


def test_the_config_reference_loads_and_names_every_key(tmp_path):
    (tmp_path / "fit.yaml").write_text(blocks("docs/config.md", "yaml")[0], encoding="utf-8")
    assert list(nd.load_study(tmp_path / "fit.yaml").config.responses) == ["calorimetric", "paper", "design"]
    text = (ROOT / "docs/config.md").read_text(encoding="utf-8")
    assert [key for key in Config.model_fields | Definition.model_fields if f"`{key}`" not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], target
