"""An exported experiment has the same numbers, read back by us and, where it is installed, by GLoBES."""

import shutil
from dataclasses import asdict, replace

import numpy as np
import pytest
from nuosc_dnn.experiment.export import write_aedl

import globes_bridge
from globes_bridge import ChiFunction, Smearing
from nuosc_dnn import InputError
from nuosc_dnn.experiment.model import Effect, Experiment, Variation
from nuosc_dnn.fit.points import chi2
from nuosc_dnn.response.building import response_from_energies
from nuosc_dnn.response.classes import Cut, cut_migrations

pytestmark = pytest.mark.filterwarnings("ignore::globes_bridge.AedlWarning")
AT = {"delta_cp": 0.4, "theta23": 0.82, "dm31": 2.49e-3}


@pytest.fixture(scope="module")
def far(definitions):
    return Experiment("far", globes_bridge.read(definitions / "near_far.glb").detectors[:1])


def with_function(experiment, function, center=(1.0, 0.0)):
    (detector,) = experiment.detectors
    plain = ChiFunction("chiNoSysSpectrum")
    rules = tuple(replace(rule, chi_on=function, chi_off=plain, background_center=center) for rule in detector.rules)
    return replace(experiment, detectors=(replace(detector, rules=rules),))


def in_classes(experiment, count):
    """Each rule cut into classes with matrices of their own, and with events that migrate between two classes."""
    (detector,), random = experiment.detectors, np.random.default_rng(1)

    def cut(term):
        matrix = term.channel.smearing.matrix * random.uniform(0.2, 1.8, (5, 8)) / count
        channel = replace(term.channel, smearing=Smearing("cut", matrix), post_background=random.random(5))
        return replace(term, channel=channel)

    parents = {(0, f"{rule.name}__{number}"): rule for rule in detector.rules for number in range(count)}
    rules = tuple(
        replace(rule, name=name, signal=tuple(map(cut, rule.signal)), background=tuple(map(cut, rule.background)))
        for (_, name), rule in parents.items()
    )
    moved = rules[0].signal[0].channel
    effects = {(0, "nue__0"): (Effect(-0.8, moved),), (0, "nue__1"): (Effect(0.8, moved),)}
    migration = Variation("migration", 0.2, effects)
    channels = tuple(term.channel for rule in rules for term in rule.signal + rule.background)
    return replace(
        experiment,
        detectors=(replace(detector, rules=rules, channels=channels),),
        variations=(migration,),
        parent_rules={key: rule.name for key, rule in parents.items()},
    )


def with_many_variations(experiment):
    for number in range(12):
        kind = ("energy_scale", "resolution", "tilt")[number % 3]
        experiment = experiment.with_systematic(kind, 0.02, name=f"extra {number}")
    return experiment


def with_swapped_classes(experiment):
    random = np.random.default_rng(2)
    true, labels = random.uniform(0.2, 9, 20_000), random.integers(3, size=20_000)
    reconstructed = true * random.lognormal(0, 0.05 + 0.1 * labels)
    return experiment.with_response(response_from_energies(true, reconstructed, classes=labels))


def with_cut_classes(experiment):
    """With the shipped kind of migrations: six on each νe channel, of either sign."""
    random, cuts = np.random.default_rng(3), [Cut(name, np.abs, (1,)) for name in "ab"]
    true, labels = random.uniform(0.2, 9, 20_000), random.integers(4, size=20_000)
    response = response_from_energies(true, true * random.lognormal(0, 0.05 + 0.1 * labels), classes=labels)
    return experiment.with_response(replace(response, migrations=cut_migrations(cuts)))


TILT = ChiFunction("chiSpectrumTilt", (0.05, 0.1, 0.2, 0.01))
CASES = {
    "plain": lambda far: far,
    "added": lambda far: far.with_systematic("resolution", 0.1).with_systematic("normalisation", 0.1, rules=["nue"]),
    "many added": with_many_variations,
    "added to a tilt": lambda far: with_function(far, TILT).with_systematic("energy_scale", 0.03),
    "a response with classes": with_swapped_classes,
    "classes from cuts": with_cut_classes,
    "classes from cuts, with more": lambda far: with_cut_classes(far.with_systematic("energy_scale", 0.03)),
    "classes past the limits": lambda far: in_classes(far, 16),
    "classes with a tilt": lambda far: in_classes(with_function(far, TILT, (0.7, 0.0)), 3),
    "classes with a tiny tilt": lambda far: in_classes(with_function(far, replace(TILT, errors=(0.05, 1e-4) * 2)), 3),
    "classes with a free norm": lambda far: in_classes(with_function(far, ChiFunction("chiSpectrumOnly", (1,))), 3),
}


@pytest.mark.parametrize("case", CASES)
def test_we_read_back_the_same_experiment(far, case, tmp_path, all_rates):
    experiment = CASES[case](far)
    again = Experiment("again", globes_bridge.read(write_aedl(experiment, tmp_path)).detectors)
    if experiment.detectors[0].rules[0].background_center[0] == 1:
        np.testing.assert_allclose(all_rates(again), all_rates(experiment), rtol=1e-7)
    for on in (False, True):
        assert chi2(again, AT, systematics=on).chi2 == pytest.approx(
            chi2(experiment, AT, systematics=on).chi2, abs=1e-3
        )


@pytest.mark.parametrize("case", CASES)
def test_globes_gives_our_chi2(far, case, tmp_path, libglobes):
    experiment = CASES[case](far)
    globes = globes_bridge.Globes(write_aedl(experiment, tmp_path))
    (point,) = globes.evaluate(asdict(far.truth), [asdict(far.truth) | AT])["points"]
    for state in ("off", "on"):
        ours = chi2(experiment, AT, systematics=state == "on").chi2
        assert point[f"chi2_systematics_{state}"] == pytest.approx(ours, abs=0.01, rel=1e-3)


def test_the_drop_in_file_gives_the_original_definition_the_new_response(far, definitions, tmp_path, all_rates):
    (detector,) = far.detectors
    sharp = Smearing("stays", np.eye(5, 8, 1))  # a channel's name, which the matrix cannot keep
    new = {
        old: replace(old, smearing=sharp, pre_efficiency=np.linspace(0.2, 1, 8), post_efficiency=np.ones(5))
        for old in detector.channels
    }

    def swapped(terms):
        return tuple(replace(term, channel=new[term.channel]) for term in terms)

    rules = tuple(
        replace(rule, signal=swapped(rule.signal), background=swapped(rule.background)) for rule in detector.rules
    )
    experiment = replace(far, detectors=(replace(detector, channels=tuple(new.values()), rules=rules),))
    write_aedl(experiment, tmp_path)
    shutil.copytree(definitions, tmp_path, dirs_exist_ok=True)
    original = (definitions / "near_far.glb").read_text().partition("#DETECTOR#")[0]
    (tmp_path / "own.glb").write_text(original + 'include "drop_in.inc"\n')
    np.testing.assert_allclose(all_rates(tmp_path / "own.glb"), all_rates(experiment), rtol=1e-9)


def test_what_aedl_cannot_say_is_refused_and_leaves_nothing(far, tmp_path):
    with pytest.raises(InputError, match=r"cannot export rule 'nue__0'.*chiSpectrumCalib"):
        write_aedl(in_classes(with_function(far, replace(TILT, name="chiSpectrumCalib")), 2), tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_the_header_tells_the_origin_and_nothing_is_overwritten_unasked(far, tmp_path):
    path = write_aedl(replace(far, notes=("a note\n$target_mass = 0",)), tmp_path)
    assert "// far, written by nuosc-dnn" in path.read_text()
    assert "// $target_mass = 0" in path.read_text()
    with pytest.raises(InputError, match="exists"):
        write_aedl(far, tmp_path)
    assert "a note" not in write_aedl(far, tmp_path, overwrite=True).read_text()
