import math

import pytest

from nuosc_dnn import InputError, Parameters


@pytest.mark.parametrize(
    "setting", [{"theta23": "45deg"}, {"theta23": " 45 °"}, {"Theta23": math.pi / 4}, {"sin2_theta23": "0.5"}]
)
def test_ways_to_write_maximal_mixing(setting):
    assert Parameters().updated(setting).theta23 == pytest.approx(math.pi / 4)


def test_dm32_uses_the_dm21_given_with_it():
    assert Parameters().updated({"dm32": -2.5e-3, "dm21": 1e-4}).dm31 == pytest.approx(-2.4e-3)


def test_a_preset_is_the_start_for_other_values():
    inverted = Parameters().updated({"theta23": 0.7, "preset": "nufit-6.0-inverted"})
    assert (inverted.theta23, inverted.dm31 - inverted.dm21) == pytest.approx((0.7, -2.484e-3))


@pytest.mark.parametrize(
    ("setting", "hint"),
    [
        ({"theta23": 45}, "45deg"),
        ({"delta_cp": -90}, "-90deg"),
        ({"dm31": 2.5}, "eV²"),
        ({"dm31": "3deg"}, "not a number"),
        ({"theta13": "nan"}, "not a number"),
        ({"theta32": 0.7}, "Did you mean"),
        ({"theta23": 0.7, "sin2_theta23": 0.5}, "one of them"),
    ],
)
def test_mistakes_get_a_hint(setting, hint):
    with pytest.raises(InputError, match=hint):
        Parameters().updated(setting)
