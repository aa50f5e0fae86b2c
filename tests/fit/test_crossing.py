"""The root finder behind intervals and equivalent exposures, against closed forms."""

import pytest

from nuosc_dnn.fit.crossing import first_crossing


@pytest.mark.parametrize("root", [0.01, 0.9, 1.003, 3.0, 200.0])
@pytest.mark.parametrize("saturation", [0.0, 0.3, 3.0])
@pytest.mark.parametrize("hint", ["none", "power", "known"])
def test_the_crossing_of_a_saturating_curve_is_found_with_any_hint(root, saturation, hint):
    def rising(x):
        return x / root * (1 + saturation) / (1 + saturation * x / root)

    hints = {"none": {}, "power": {"power": 1.02 / (1 + saturation)}, "known": {"known": (0.7, rising(0.7))}}
    assert first_crossing(rising, 1.0, 1000.0, 10.0, **hints[hint]) == pytest.approx(root, rel=3e-4)


def test_a_curve_that_stays_just_below_has_no_crossing():
    assert first_crossing(lambda x: 0.999 * x / (x + 0.01), 1.0, 1000.0, 10.0) is None
