"""The results of scans of the gain: against a cut, and against a setting of the detector."""

import math

from nuosc_dnn.core.arrays import StoredArray
from nuosc_dnn.core.result import Result, Table
from nuosc_dnn.sensitivity.comparison import OWN_RESPONSE, Gain, percent
from nuosc_dnn.sensitivity.figures import figure

_AS_SHOWN = {"threshold": (1000, "MeV"), "resolution": (100, "%"), "angle": (180 / math.pi, "°")}

CutValues = dict[str, float]


def cut_label(point: CutValues) -> str:
    return ", ".join(f"{name} = {value:g}" for name, value in point.items())


class CutScan(Result):
    """Gains against the values of a cut, as ``scan_cut`` gives them. Each list of gains has an entry for each point.

    Attributes:
        experiment: The name of the experiment.
        baseline_name: What the gains are measured against.
        points: The values of the constants at each point of the scan.
        choosing_gains: For each figure of merit, the gains on the half of the events on which the best point is chosen.
        gains: The gains on the other half, which played no part in that choice.
        best: The point with the highest of the ``choosing_gains`` in the first figure.
        best_gain: For each figure, its gain on the other half. This is the number to quote.
        nominal: The response's own values, if it has any.
        gain_over_nominal: What the best point gains over those values, on the other half of the events.
        notes: What a reader should know about how the result came about.
    """

    experiment: str
    baseline_name: str
    points: list[CutValues]
    choosing_gains: dict[str, list[Gain]]
    gains: dict[str, list[Gain]]
    best: CutValues
    best_gain: dict[str, Gain]
    nominal: CutValues | None
    gain_over_nominal: dict[str, Gain]
    notes: list[str]

    def tables(self) -> list[Table]:
        titles = {name: figure(name).title_without_unit for name in self.gains}
        first = next(iter(titles))
        header = (*self.best, f"{titles[first]}, choosing half", *(f"{each}, other half" for each in titles.values()))
        rows = [
            (
                *(f"{value:g}" for value in point.values()),
                *(percent(each.gain, each.gain_error) for each in gains),
                "best" if point == self.best else "",
            )
            for point, *gains in zip(self.points, self.choosing_gains[first], *self.gains.values(), strict=True)
        ]
        lines = [f"The best choice for {titles[first]} is {cut_label(self.best)}. On the other half of the events:"]
        for name, gain in self.best_gain.items():
            over = self.gain_over_nominal.get(name)
            more = f", and {percent(over.gain, over.gain_error)}% over {cut_label(self.nominal or {})}" if over else ""
            lines.append(f"{titles[name]}: {percent(gain.gain, gain.gain_error)}% over {self.baseline_name}{more}.")
        table = Table(f"Exposure gain over {self.baseline_name} [%]", (*header, ""), rows, lines)
        return [table, *([Table("Notes", (), (), self.notes)] if self.notes else [])]


class DetectorScan(Result):
    """Gains against one setting of the detector, as ``scan_detector`` gives them.

    Attributes:
        experiment: The name of the experiment.
        setting: The name of the setting.
        values: Its values, in rising order and in its own unit.
        nominal: Its value in the unchanged detector.
        baseline: Each figure of merit with the baseline's response.
        gains: As ``gains[response][figure]``, a list with a ``Gain`` for each value.
        notes: What a reader should know about how the result came about.
        baseline_name: What the gains are measured against.
        fixed: The responses that do not depend on the simulated detector.
        unaffected: The responses that do depend on it, but came out the same at every value of this setting.
    """

    experiment: str
    setting: str
    values: StoredArray
    nominal: float
    baseline: dict[str, float]
    gains: dict[str, dict[str, list[Gain]]]
    notes: list[str]
    baseline_name: str = OWN_RESPONSE
    fixed: list[str] = []
    unaffected: list[str] = []

    @property
    def display(self) -> tuple[float, str]:
        """The factor by which the values are shown, and their label."""
        label, key = self.setting.replace(".", " ").replace("_", " "), self.setting.partition(".")[2]
        if key not in _AS_SHOWN:
            return 1, label
        factor, unit = _AS_SHOWN[key]
        if key == "resolution":
            label += " α, in σ = α √({}/GeV) GeV".format("K" if self.setting.startswith("neutron") else "p")
        return factor, f"{label} [{unit}]"

    def tables(self) -> list[Table]:
        def cell(each: Gain) -> str:
            error = f" ± {100 * each.gain_error:.1f}" if each.gain_error else ""
            return "–" if each.gain is None else f"{100 * each.gain:+.1f}{error}"

        factor, label = self.display
        header = (label, *(figure(name).title_without_unit for name in self.baseline))
        tables = [
            Table(
                f"Exposure gain of {name} over {self.baseline_name} in {self.experiment} [%]",
                header,
                [
                    (f"{factor * value:.4g}", *map(cell, row))
                    for value, *row in zip(self.values, *own.values(), strict=True)
                ],
            )
            for name, own in self.gains.items()
        ]
        return [*tables, Table("Notes", (), (), self.notes)]
