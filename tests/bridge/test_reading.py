import re
import shutil
import warnings

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from globes_bridge import AedlError, AedlWarning, read, read_smearing
from globes_bridge.reading import limits

SAVED = {
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "byte-order mark": lambda data: b"\xef\xbb\xbf" + data,
    "tabs": lambda data: data.replace(b" ", b"\t"),
    "no last newline": lambda data: data.rstrip(),
    "latin-1": lambda data: data + "\n// Müller\n".encode("latin-1"),
}


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(form, edited, all_rates):
    path = edited()
    clean = all_rates(path)
    for file in read(path).files:
        file.write_bytes(SAVED[form](file.read_bytes()))
    np.testing.assert_array_equal(all_rates(path), clean)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        (
            "near_far.glb",
            "0.8, 1, 1, 0.9}",
            "0.8, 1, 1}",
            "line 34: @post_smearing_efficiencies has 4 entries, and needs 5",
        ),
        ("near_far.glb", "0.6, 0.8, 1", "0.6, -0.8, 1", r"line 34: .* at least 0, not -0.8 \(entry 2\)"),
        ("near_far.glb", "matrix.inc", "absent.inc", "line 13: cannot find the file 'absent.inc' in /"),
        ("near_far.glb", "0.8@#appears", "0.8@#apears", "line 24: unknown name #apears.*Did you mean #appears"),
        ("near_far.glb", "#cc : #listed >", "#listed : #cc >", r"line 20: #cc is the cross\(\) of .*line 12"),
        ("near_far.glb", "@time", "@eft_coeff", "line 11: unknown keyword @eft_coeff"),
        ("near_far.glb", "@time", "@error", r"line 11: @error belongs in sys\(\)"),
        ("near_far.glb", "cross(", "atmflux(", r"line 12: unknown keyword atmflux\(\)"),
        ("near_far.glb", "$emin", "#ifdef NEAR\n$emin", "line 7: .*no conditionals"),
        ("near_far.glb", "$emin", '$oscillation_engine = "nsi" $emin', "line 7: .*three-flavour"),
        ("near_far.glb", "$target_mass = 20", "A = 2 * MASS\n$target_mass = A", "line 4: 'MASS'.*--define MASS="),
        (
            "near_far.glb",
            "$target_mass = 20",
            "A = MASS * SHARE\n$target_mass = A\n$emin = LOWEST + MASS",
            r"'SHARE' \(near_far.glb, line 4\), 'LOWEST' .*--define MASS=VALUE --define SHARE=VALUE --define LOWEST=",
        ),
        ("near_far.glb", "$emin", "%a = interpolation({0, 1e-320, 1}, {0, 1, 2}, 2, {1}) $emin", "line 7: .*too steep"),
        ("near_far.glb", "$target_mass = 20", "$target_mass = 1/0", "line 4: .*finite"),
        ("near_far.glb", "$target_mass = 20", "", r"line 1: .*needs \$target_mass"),
        ("near_far.glb", "$target_mass = 20", "$target_mass = " + "-" * 5000 + "1", "line 4: .*nested too deeply"),
        ("near_far.glb", "$emin", "$bins = 100000 $emin", r"line 7: \$bins takes values from 1 to 500"),
        ("near_far.glb", "{0.5, 1, 1, 1, 2}", "{" + "1, " * 3000 + "1}", "line 8: .*limit of 2,000"),
        ("near_far.glb", "$emin", "/* $emin", "line 7: this comment is never closed"),
        ("near_far.glb", "{0.5, 1, 1, 1, 2}", "{0.5, 1 1, 1, 2}", "line 8: unexpected '1'"),
        ("near_far.glb", "%!GLoBES", "", "line 1: not an AEDL definition"),
        ("near_far.glb", ": m : m :", ": m : sterile :", "line 21: unknown flavour 'sterile'"),
        ("near_far.glb", "#beam_nue} : {}", "#beam_nue}", "line 25: .*has 1 entries, and needs 2"),
        ("near_far.glb", '"chiNoSysSpectrum"', '"chiSpectrumTilt"', "line 23: chiSpectrumTilt .* needs errors"),
        ("near_far.glb", "@energy_window", "@data_flag = 1 @energy_window", r"rule\(#nue\) needs @data"),
        (
            "matrix.inc",
            "energy",
            'include "near_far.glb" energy',
            "line 1: include cycle: near_far.glb → matrix.inc → ",
        ),
        ("matrix.inc", " : {4, 7, 0.2, 0.6, 0.8, 0.7}", "", "line 2: .*has 4 rows, and needs 5"),
        ("matrix.inc", "{4, 7,", "{5, 8,", "line 2: row 5 .*from 0 to 7"),
        ("matrix.inc", "0.8, 0.7}", "0.8}", "line 2: row 5 .*has 3 entries"),
        ("beam.dat", "2.0  0", "2.0", "line 3: this row has 6 columns"),
        ("beam.dat", "0.25  0.10  6.0", "0,25  0,10  6,0", "line 2: .*decimal commas"),
        ("beam.dat", "4.0 ", "E ", "line 6: .*not a row of numbers"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_input_names_file_line_and_cause(edited, file, old, new, message):
    with pytest.raises(AedlError, match=f"{re.escape(file)}, .*{message}"):
        read(edited(old, new, file))


def test_a_table_that_is_not_finite_is_refused(edited):
    with pytest.raises(AedlError, match="no finite rate for channel #appears"):
        read(edited("24", "nan", "beam.dat"))


def test_includes_that_multiply_are_refused(edited, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_READS", 50)
    for depth in range(8):
        (tmp_path / f"{depth}.inc").write_text(f'include "{depth + 1}.inc"\n' * 20 if depth < 7 else "")
    with pytest.raises(AedlError, match="past the limit of 50 files"):
        read(edited("matrix.inc", "0.inc"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("{0.6, 0.8, 1, 1, 0.9}", "{0, 0, 0, 0, 0}", r"1 signal channel \(#appears\) has no events"),
        ("#beam : + : e : e", "#beam : + : t : e", "1 background channel .* the flux #beam is zero for ντ"),
        ("@post_smearing_efficiencies = {0.6", "@post_smearing_backgrounds = {0.6", "as @post_smearing_background,"),
        ("  $densitytab = {0}", "", r"inherits \$densitytab"),
    ],
)
def test_warnings(edited, old, new, message):
    path = edited(old, new)
    if "densitytab" in old:
        path.write_text(path.read_text().replace("$densitysteps = 1  $lengthtab = {0.5}", ""))
    with pytest.warns(AedlWarning, match=message):
        read(path)


def test_the_tdr_says_once_that_it_has_no_tau_events(shared):
    with pytest.warns(AedlWarning) as caught:
        read(shared / "aedl/dune-tdr/DUNE_GLoBES.glb")
    assert [str(each.message) for each in caught] == [
        "DUNE_GLoBES.glb: 8 background channels have no events: the cross section #CC is zero for ντ"
    ]


@pytest.mark.parametrize("way", ["working directory", "GLB_PATH", "search_path"])
def test_other_folders_are_searched(way, edited, tmp_path, monkeypatch):
    path, elsewhere = edited(), tmp_path / "elsewhere"
    elsewhere.mkdir()
    shutil.move(tmp_path / "beam.dat", elsewhere)
    with pytest.raises(AedlError, match=re.escape(str(tmp_path))):
        read(path)
    if way == "working directory":
        monkeypatch.chdir(elsewhere)
    elif way == "GLB_PATH":
        monkeypatch.setenv("GLB_PATH", f"{tmp_path / 'none'}:{elsewhere}")
    assert elsewhere / "beam.dat" in read(path, search_path=[elsewhere] * (way == "search_path")).files


def test_a_different_namesake_in_the_working_directory_is_told(edited, definitions, monkeypatch):
    path = edited("24", "25", "beam.dat")
    monkeypatch.chdir(definitions)
    with pytest.warns(AedlWarning, match="GLoBES would take the different 'beam.dat'"):
        read(path)


def test_variables_and_lists_from_outside(edited):
    path = edited("{0.6, 0.8, 1, 1, 0.9}", "copy(%given)  UNUSED = NEVER_SET")
    channel = read(path, {"%given": [1, 2, 3, 4, 5]}).detectors[0].channels[0]
    assert channel.post_efficiency.tolist() == [1, 2, 3, 4, 5]


def test_a_smearing_file_alone(definitions):
    (matrix,) = read_smearing(definitions / "matrix.inc", np.arange(6.0), np.arange(9.0)).values()
    assert matrix[3].tolist() == [0, 0, 0.05, 0.5, 0.6, 0.3, 0.1, 0.05]
    with pytest.raises(AedlError, match="has 5 rows, and needs 3"):
        read_smearing(definitions / "matrix.inc", np.arange(4.0), np.arange(9.0))


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(["near_far.glb", "stored_beams.glb", "reactor.glb"]), st.randoms(use_true_random=False))
def test_mangled_input_is_read_or_refused_in_words(definitions, tmp_path, file, random):
    pieces = re.findall(r"[#@$%]?[\w.]+|\s+|.", (definitions / file).read_text())
    for _ in range(random.randint(1, 3)):
        others = ["", "0", "{}", "1e999", "-1", '"', "\0", "#cc", random.choice(pieces)]
        pieces[random.randrange(len(pieces))] = random.choice(others)
    (tmp_path / file).write_text("".join(pieces))
    try:
        with warnings.catch_warnings(action="ignore", category=AedlWarning):
            definition = read(tmp_path / file, {"BASELINE": 3000}, [definitions])
    except AedlError as error:
        assert re.match(r".*\.(glb|inc|dat)(, line \d+)?: ", str(error))
    else:
        assert all(np.isfinite(channel.smearing.matrix).all() for channel in definition.detectors[0].channels)


@pytest.mark.parametrize("line", ["MASS = 20  $target_mass = MASS", "$target_mass = 20"])
def test_a_variable_without_effect_gets_a_warning(edited, line):
    with pytest.warns(AedlWarning, match="MASS has no effect"):
        definition = read(edited("$target_mass = 20", line), {"MASS": 5})
    assert definition.detectors[0].target_mass == 20


def test_a_table_may_have_a_title_but_no_mistyped_row(edited, definitions, all_rates):
    titled = edited("# E in GeV", 'Flux 2024\n"E";"nue";"numu"\n# E in GeV', "beam.dat")
    np.testing.assert_array_equal(all_rates(titled), all_rates(definitions / "near_far.glb"))
    with pytest.raises(AedlError, match="line 2"):
        read(edited("0.25  0.10", "O.25  0.10", "beam.dat"))
