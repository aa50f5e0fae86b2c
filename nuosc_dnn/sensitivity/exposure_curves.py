"""The result that holds figures of merit against the exposure for several responses, and their gains."""

from nuosc_dnn.core.result import Record, Result, Table
from nuosc_dnn.experiment.resolutions import number
from nuosc_dnn.oscillation.parameters import Parameters
from nuosc_dnn.sensitivity.comparison import Gain
from nuosc_dnn.sensitivity.exposure import ExposureScan
from nuosc_dnn.sensitivity.figures import figure


class Panel(Record):
    """One figure of merit at one set of true values. ``setting`` names any of those that were changed.

    The ``gains`` are over the experiment of the first of the ``scans``, at its own ``exposure`` in kt·MW·yr.
    """

    figure: str
    setting: str
    truth: Parameters
    exposure: float
    scans: dict[str, ExposureScan]
    gains: dict[str, Gain]

    @property
    def title(self) -> str:
        return figure(self.figure).title_without_unit + (f", {self.setting}" if self.setting else "")


def gain_text(gain: float | None, error: float | None = None) -> str:
    return "out of reach" if gain is None else number(100 * gain, error and 100 * error, "+") + "%"


def over_calorimetry(gain: Gain) -> str:
    return gain_text(gain.gain_over_calorimetric, gain.gain_over_calorimetric_error)


class ExposureCurves(Result):
    """The curves that ``exposure_curves`` gives.

    Attributes:
        baseline: The name of the experiment into which the responses went.
        panels: For each case, the scans against exposure and the gains.
        notes: What a reader should know about how the result came about.
    """

    baseline: str
    panels: list[Panel]
    notes: list[str]

    def tables(self) -> list[Table]:
        names, exposure = list(self.panels[0].gains), self.panels[0].exposure
        own = [
            [each.title, *(gain_text(gain.gain, gain.gain_error) for gain in each.gains.values())]
            for each in self.panels
        ]
        rivalled = [name for name in names if any(each.gains[name].gain_over_calorimetric for each in self.panels)]
        rival = [[each.title, *(over_calorimetry(each.gains[name]) for name in rivalled)] for each in self.panels]
        tables = [
            Table(f"Exposure gain over {self.baseline} at {exposure:.4g} kt·MW·yr", ["", *names], own, self.notes),
            Table("Exposure gain over calorimetry on the same events", ["", *rivalled], rival),
        ]
        return [table for table in tables if len(table.header) > 1] + list(map(_values, self.panels))


def _values(panel: Panel) -> Table:
    merit, exposures = figure(panel.figure), next(iter(panel.scans.values())).exposure
    rows = [
        [name, *(f"{value:#.3g}" for value in merit.displayed(scan.values[merit.name]))]
        for name, scan in panel.scans.items()
    ]
    header = ["kt·MW·yr", *(f"{exposure:.4g}" for exposure in (() if exposures is None else exposures))]
    return Table(merit.title + (f" at {panel.setting}" if panel.setting else ""), header, rows)
