import json

import pytest

import nuosc_dnn as nd
from nuosc_dnn.workflows import detector_scan


def test_each_point_is_a_comparison_with_that_detector(nuosc, tmp_path):
    options = "--values", "0.3,0.03", "--figure", "cp_violation", "--plot", "scan.png", "--json"
    scan = json.loads(nuosc("scan-detector", "proton.threshold", "--detector", "paper", *options).out)
    low, high = (each["gain"] for each in scan["gains"]["calorimetric"]["cp_violation"])
    assert scan["values"] == [0.03, 0.3]
    assert low > high + 0.05
    alone = nd.compare(
        "dune", ["calorimetric"], detector=nd.Detector(proton={"threshold": 0.3}), figures=["cp_violation"]
    )
    assert high == pytest.approx(alone.gains["calorimetric"]["cp_violation"].gain)
    assert (tmp_path / "scan.png").stat().st_size


@pytest.mark.filterwarnings("ignore::nuosc_dnn.NuoscWarning")
def test_a_network_is_trained_for_each_detector_and_kept(tmp_path, monkeypatch):
    files = nd.find_files(nd.__path__[0] + "/data/events/nuwro_*.root")

    def scan():
        options = {"events": files[2:], "training": files[:2], "epochs": 1, "figures": ["mass_ordering"]}
        return nd.scan_detector(
            "muon.angle", ["5deg"], responses=["paper"], compute=nd.Compute(checkpoints=tmp_path), **options
        )

    first = scan()
    (saved,) = tmp_path.glob("*.safetensors")
    assert nd.load_model(saved).card.detector == nd.Detector(base="realistic", muon={"angle": "5deg"})
    monkeypatch.delattr(detector_scan, "train")
    assert scan().gains == first.gains


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["proton.threshold", "--values", "0.05", "--response", "best"], "train it on at each value"),
        (["proton.threshold", "--values", "50"], "for 50 MeV write 0.05"),
        (["proton.treshold", "--values", "0.05"], "Did you mean 'proton.threshold'"),
        (["neutron.resolution", "--values", "0.2"], "no effect with neutrons=none"),
    ],
)
def test_a_scan_that_would_mean_nothing_is_refused(nuosc, arguments, message):
    run = nuosc("scan-detector", *arguments)
    assert run.status == 2
    assert message in run.err


@pytest.mark.parametrize(
    ("detector", "unaffected"), [(nd.Detector.realistic(), ["calorimetric"]), (nd.Detector.paper(), [])]
)
def test_a_setting_that_does_not_enter_is_named(detector, unaffected):
    """The realistic detector adds up charge, and the paper's the smeared momenta."""
    study = nd.load_study("dune").using(known_response=True)
    scan = nd.scan_detector("proton.resolution", [0.03, 0.3], study, detector=detector, figures=["dm31"])
    low, high = (each.gain for each in scan.gains["calorimetric"]["dm31"])
    assert scan.unaffected == unaffected
    assert (low == high) == ("proton.resolution does not enter calorimetric" in str(scan)) == bool(unaffected)
