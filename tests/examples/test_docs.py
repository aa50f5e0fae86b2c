import re
import runpy
import shlex
import shutil
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
import torch
import typer
import uproot
from ruamel.yaml import YAML
from typer.testing import CliRunner

import globes_bridge
import nuosc_dnn as nd
from nuosc_dnn.cli.main import app
from nuosc_dnn.workflows.config import Config, ExperimentChoice

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TUTORIALS = sorted((ROOT / "docs/tutorials").glob("*.md"))


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def pages_with(language):
    pages = [page for page in PAGES if page not in TUTORIALS and blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


@pytest.fixture(scope="module")
def users_files(tmp_path_factory):
    """Small stand-ins for the files that the manual's examples take to be the reader's own."""
    folder, data = tmp_path_factory.mktemp("reader"), ROOT / "nuosc_dnn/data"
    shutil.copytree(data / "dune", folder, dirs_exist_ok=True)
    shutil.copy(folder / "dune.glb", folder / "DUNE_GLoBES.glb")
    (folder / "big").mkdir()
    cut = runpy.run_path(ROOT / "scripts/cut_samples.py")["cut"]
    for species in ("nue", "numu", "nuebar", "numubar"):
        cut(data / f"events/nuwro_{species}_sample.root", folder / f"nuwro_{species}_train.root", 0, 300)
        cut(data / f"events/nuwro_{species}_sample.root", folder / f"nuwro_{species}_wide.root", 0.5, 2000)
        cut(data / f"events/genie_ar23_{species}_sample.root", folder / f"genie_{species}.root", 0, 300)
    for name in ("events", "other", "test", "big/one", "cc_1"):
        shutil.copy(folder / "nuwro_nue_wide.root", folder / f"{name}.root")
    shutil.copy(folder / "nuwro_numu_wide.root", folder / "nc_1.root")
    (folder / "dune_flux.txt").write_text("0.5 0\n2.5 1\n8 0\n")
    (folder / "wide_flux.txt").write_text("0.1 1\n25 1\n")
    (folder / "mine.yaml").write_text(blocks("docs/detector.md", "yaml")[0], encoding="utf-8")
    (folder / "config.yaml").write_text(blocks("docs/selections.md", "yaml")[0], encoding="utf-8")
    columns = runpy.run_path(ROOT / "examples/caf_against_caf.py")["made_up_columns"](30_000)
    with uproot.create(folder / "caf.root") as file:
        file.mktree("caf", {name: values.dtype for name, values in columns.items()}).extend(columns)
    shutil.copy(folder / "caf.root", folder / "caf_1.root")
    return folder


@pages_with("python")
def test_the_python_on_a_page_runs(page, users_files, tmp_path, monkeypatch, capsys):
    code = "\n".join(blocks(page, "python"))
    if "Globes(" in code:
        try:
            globes_bridge.find_library()
        except globes_bridge.GlobesError:
            pytest.skip("needs libglobes")
    monkeypatch.chdir(shutil.copytree(users_files, tmp_path / "reader"))
    # To be quick, comparisons have one figure and known responses, and threads stand in for the cluster.
    monkeypatch.setattr(nd, "compare", partial(nd.compare, figures=["cp_violation"], known_response=True))
    monkeypatch.setattr("distributed.Client", lambda address: None)
    torch.manual_seed(0)
    exec(code, {})
    plt.close("all")
    assert len(capsys.readouterr().out.splitlines()) >= code.count("print(")


@pages_with("sh")
def test_the_commands_on_a_page_have_the_options_that_it_gives_them(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    commands = typer.main.get_command(app).commands
    for line in "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines():
        if line.startswith("nuosc "):
            _, name, *arguments = shlex.split(line, comments=True)
            commands[name].make_context(name, arguments)


@pages_with("yaml")
def test_the_configs_on_a_page_have_only_keys_that_exist(page):
    for block in blocks(page, "yaml"):
        settings = YAML(typ="safe").load(block)
        if "base" in settings:
            nd.Detector(**settings)
        elif not block.startswith(" "):  # An indented block is a part of a response, whose plugin checks it.
            Config.model_validate(settings)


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
    assert [key for key in Config.model_fields | ExperimentChoice.model_fields if f"`{key}`" not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], target
