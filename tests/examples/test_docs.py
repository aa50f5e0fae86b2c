import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from typer.testing import CliRunner

import nuosc_dnn as nd
from nuosc_dnn.cli.main import app
from nuosc_dnn.workflows.config import Config, Definition

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TUTORIALS = sorted((ROOT / "docs/tutorials").glob("*.md"))


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", ["docs/guide.md", "docs/plugins.md", "docs/fits.md", "docs/new_physics.md"])
def test_the_python_on_a_page_runs(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page, "python")), {})
    plt.close("all")
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.stem)
def test_a_tutorial_runs_in_an_empty_folder_and_makes_the_pictures_that_it_shows(page, tmp_path, monkeypatch):
    """To renew the pictures, run this with --basetemp=FOLDER and copy them from there."""
    monkeypatch.chdir(tmp_path)
    text, session = page.read_text(encoding="utf-8"), {}
    for language, code in re.findall(r"```(\w*)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, session)
            continue
        for program, *arguments in map(shlex.split, code.splitlines()):
            assert program == "nuosc"
            ran = CliRunner().invoke(app, arguments, catch_exceptions=False)
            assert ran.exit_code == 0, ran.output
    plt.close("all")
    shown = set(re.findall(r"\]\((\w+\.png)\)", text))
    assert shown
    assert shown <= {picture.name for picture in tmp_path.rglob("*.png")}


def test_the_config_reference_loads_and_names_every_key(tmp_path):
    (tmp_path / "fit.yaml").write_text(blocks("docs/config.md", "yaml")[0], encoding="utf-8")
    assert list(nd.load_study(tmp_path / "fit.yaml").config.responses) == ["calorimetric", "paper", "design"]
    text = (ROOT / "docs/config.md").read_text(encoding="utf-8")
    assert [key for key in Config.model_fields | Definition.model_fields if f"`{key}`" not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], target
