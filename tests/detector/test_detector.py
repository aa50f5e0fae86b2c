import math

import pytest

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.detector.detector import Detector, as_detector
from nuosc_dnn.workflows.study import load_study


def test_a_file_lists_only_what_differs_from_table_1(tmp_path):
    (path := tmp_path / "mine.yaml").write_text("neutrons: energy\nproton: {threshold: 0.05}\npion: {angle: 5deg}\n")
    detector = Detector.load(path)
    assert detector == Detector.paper("energy").with_value("proton.threshold", 0.05).with_value("pion.angle", "5deg")
    assert (detector.proton.resolution, detector.pion.angle) == (0.1, math.radians(5))
    assert Detector.model_validate_json(detector.model_dump_json()) == detector


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("proton: {threshold: 50}", "for 50 MeV write 0.05"),
        ("proton: {resolution: 10}", "for 10% write 0.1"),
        ("muon: {angle: 2}", "write 2deg"),
        ("muon: {threshold: .nan}", "muon.threshold"),
        ("muon: {threshold: yes}", "muon.threshold"),
        ("protons: {threshold: 0.05}", "protons: unknown key"),
        ("proton: {treshold: 0.05}", "proton.treshold: unknown key"),
        ("base: realistc", "Did you mean 'realistic'"),
        ("michel: {efficiency: 60}", "michel.efficiency"),
        ("containment: {width: 726}", "containment.width"),
        ("containment: {margin: 5}", "no room for a vertex"),
        ("base: realistic\nmichel:", "michel is empty"),
        ("michel: sometimes", "michel"),
        ("format_version: 2", "format_version"),
        ("proton: {", "line 1"),
        ("pion: {angle: 0}\npion: {threshold: 0}", "line 2"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, text, message):
    (path := tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=f"mine.yaml.*{message}"):
        Detector.load(path)


def test_settings_without_effect_are_no_difference_and_cannot_be_scanned():
    assert not Detector(neutron={"threshold": 0.2}).differences(Detector())
    assert Detector(neutrons="energy", neutron={"threshold": 0.2}).differences(Detector.paper("energy"))
    with pytest.raises(InputError, match="no effect"):
        Detector().with_value("neutron.threshold", 0.2)
    with pytest.raises(InputError, match=r"Did you mean 'proton\.threshold'"):
        Detector().with_value("protons.threshold", 0.2)


def test_a_file_may_start_from_the_realistic_detector(tmp_path):
    (path := tmp_path / "mine.yaml").write_text("Base: Realistic\nmichel: off\nTracking: {Efficiency: 0.8}\n")
    detector = as_detector(str(path))
    assert detector == Detector.realistic().without("michel").with_value("tracking.efficiency", 0.8)
    assert Detector.model_validate_json(detector.model_dump_json()) == detector
    assert detector.name == "realistic, changed"
    with pytest.raises(InputError, match="michel is off"):
        detector.with_value("michel.efficiency", 0.5)


def test_only_a_detector_that_is_not_given_is_the_realistic_one():
    assert as_detector(None) == as_detector("realistic") == Detector.realistic()
    assert Detector() == as_detector("paper") == Detector.paper()
    assert Detector(containment="on").effects == ("containment",)


def test_only_table_1_treats_the_flavours_alike():
    others = Detector.realistic(), Detector(muon={"resolution": 0.1}), Detector(containment="on")
    assert Detector.paper("energy").treats_flavours_alike
    assert not any(detector.treats_flavours_alike for detector in others)


def test_a_bad_setting_in_python_is_an_input_error():
    with pytest.raises(InputError, match=r"detector: proton: .*for 50 MeV write 0\.05"):
        Detector(proton={"threshold": 50})


def test_a_config_takes_a_name_or_a_file(tmp_path):
    (tmp_path / "mine.yaml").write_text("base: realistic\nmichel: off\n")
    for given, expected in ("paper", Detector.paper()), ("mine.yaml", Detector.realistic().without("michel")):
        (tmp_path / "config.yaml").write_text(f"Detector: {given}\n")
        assert load_study(tmp_path / "config.yaml").detector == expected
