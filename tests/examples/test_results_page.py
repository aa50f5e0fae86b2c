"""The command that writes docs/results.md, and the page as it is committed."""

import importlib
import re
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from nuosc_dnn.core.result import Table

ROOT = Path(__file__).parents[2]


@pytest.fixture
def validation(monkeypatch):
    """The command's module. It is not installed with the package."""
    monkeypatch.syspath_prepend(ROOT)
    return importlib.import_module("validation.__main__")


@pytest.fixture
def remake(validation, tmp_path):
    """Remakes a section in a copy of the page, with the scratch folder as the reference data."""
    shutil.copy(ROOT / "docs/results.md", tmp_path)
    return lambda name: CliRunner().invoke(validation.app, [str(tmp_path), "--output", str(tmp_path), "--only", name])


def cells(text, first):
    row = next(line for line in text.splitlines() if line.startswith(f"| {first} |"))
    return row.strip("| ").split(" | ")[1:]


def test_one_section_is_measured_anew_and_the_others_stay(validation, remake, tmp_path):
    tdr = shutil.copytree(ROOT / "nuosc_dnn/data/dune", tmp_path / "aedl/dune-tdr")
    definition = (tdr / "dune.glb").read_text(encoding="utf-8")
    doubled = re.sub(r"(\$target_mass *= *)", r"\g<1>2 * ", definition)
    (tdr / "DUNE_GLoBES.glb").write_text(doubled, encoding="utf-8")
    before = validation.page.standing(tmp_path)
    assert remake("built-in").exit_code == 0
    after = validation.page.standing(tmp_path)
    assert [name for name in validation.NAMES if after[name] != before[name]] == ["built-in"]
    assert "0.500 to 0.500 times the TDR's" in after["built-in"]
    assert float(cells(after["built-in"], "The TDR")[0]) > 1.2 * float(cells(after["built-in"], "`dune`")[0])


def test_a_section_without_its_input_says_so_and_the_page_stays_as_it_is(remake, tmp_path):
    """This also fails if the committed page has other sections, or other titles, than the command."""
    ran = remake("gains")
    assert ran.exit_code == 1
    assert "needs aedl/dune-tdr/DUNE_GLoBES.glb" in ran.output
    assert (tmp_path / "results.md").read_bytes() == (ROOT / "docs/results.md").read_bytes()


def test_an_unknown_section_is_refused(remake):
    ran = remake("gain")
    assert ran.exit_code == 2
    assert "there is no section gain" in ran.output


def test_a_section_that_stops_halfway_replaces_no_picture(validation, tmp_path):
    page = validation.page

    def measure(is_whole):
        yield page.Picture("line", "A line", lambda figure: figure.subplots().plot([0, 1]), (2, 2))
        if not is_whole:
            raise validation.MissingInput("more")
        yield Table("Sizes", ["", "|x|"], [["a", "1"]])

    with pytest.raises(validation.MissingInput):
        page.measured(page.Section("own", "Own", measure), False, tmp_path)
    assert not list(tmp_path.iterdir())
    text = page.measured(page.Section("own", "Own", measure), True, tmp_path)
    assert text.startswith("![A line](results/line.png)\n\n**Sizes**\n\n|  | \\|x\\| |\n| --- | --- |\n| a | 1 |\n")
    assert (tmp_path / "results/line.png").read_bytes().startswith(b"\x89PNG")


def test_the_readmes_gains_are_on_the_page(validation):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    quoted = re.findall(r"(\d+)%", readme.split("**Gain.**")[1].split("**Speed.**")[0])
    gains = validation.page.standing(ROOT / "docs")["gains"]
    rows = "`best` over the TDR", "`best` over `calorimetric_classes`", "`paper` over the TDR"
    on_the_page = [float(cells(gains, row)[0].split()[0]) for row in rows]
    assert list(map(int, quoted)) == pytest.approx(on_the_page, abs=0.55)


def test_the_readmes_speed_is_on_the_page(validation):
    promised = re.search(r"over ([\d,]+) times", (ROOT / "README.md").read_text(encoding="utf-8"))[1]
    measured = re.search(r"([\d,]+)×", cells(validation.page.standing(ROOT / "docs")["speed"], "DUNE TDR")[0])[1]
    assert int(measured.replace(",", "")) > int(promised.replace(",", ""))
