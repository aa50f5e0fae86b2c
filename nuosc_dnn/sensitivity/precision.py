"""The Δχ² = 1 interval around the truth."""

from collections.abc import Sequence

from nuosc_dnn.core.result import Record, Result, Table
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.fit.intervals import Valley
from nuosc_dnn.fit.model import FitModel
from nuosc_dnn.oscillation.parameters import display_factor, label

MEASURED = ("delta_cp", "theta23", "dm31", "theta13")


class Interval(Record):
    """The range of one parameter in which Δχ² stays below 1.

    ``minus`` and ``plus`` are its distances from the truth. If it ``is_open``, it reaches an end of the parameter's
    range. Where priors or bounds pull the best fit away from the truth, ``truth`` is that best fit.
    """

    truth: float
    minus: float
    plus: float
    half_width: float
    is_open: bool
    converged: bool


class Precision(Result):
    """The expected 1σ intervals, as ``precision`` gives them.

    Attributes:
        experiment: The name of the experiment.
        intervals: The interval of each parameter, by its name.
        notes: What a reader should know about how the result came about.
    """

    experiment: str
    intervals: dict[str, Interval]
    notes: list[str]

    def tables(self) -> list[Table]:
        rows, notes = [], []
        for name, each in self.intervals.items():
            truth, *widths = (display_factor(name) * x for x in (each.truth, -each.minus, each.plus, each.half_width))
            rows.append((label(name), f"{truth:.4g}", f"{widths[0]:+#.3g}", f"{widths[1]:+#.3g}", f"{widths[2]:#.3g}"))
            if each.is_open:
                notes.append(f"{name}: Δχ² stays below 1 up to the end of its range.")
        header = ("parameter", "truth", "down", "up", "half-width")
        return [Table(f"Precision (Δχ² = 1): {self.experiment}", header, rows, notes + self.notes)]


def interval(model: FitModel, name: str) -> Interval:
    valley = Valley.of_asimov(model, name)
    below, above = valley.ends(name)
    return Interval(
        truth=valley.best[model.index(name)],
        minus=below.distance,
        plus=above.distance,
        half_width=(below.distance + above.distance) / 2,
        is_open=below.is_open or above.is_open,
        converged=below.minimum.converged[0] and above.minimum.converged[0],
    )


def precision(experiment: Experiment, parameters: Sequence[str] | None = None) -> Precision:
    """Compute the 1σ interval that the experiment is expected to give for each parameter.

    The interval ends where the profile of Asimov data first reaches Δχ² = 1, on either side of the truth. The
    parameter's own prior is dropped. δCP is periodic, so an end may lie beyond ±π.

    Args:
        experiment: The experiment. If it has data, they are not used.
        parameters: The names of the parameters. By default these are δCP, θ23, Δm²31, θ13, and the parameters of new
            physics that are free.

    >>> import nuosc_dnn as nd
    >>> list(nd.precision(nd.load_experiment("dune"), ["dm31"]).intervals)
    ['dm31']
    """
    model = FitModel(experiment)
    floating = [each.name for each in model.physics.own_parameters if model.widths[model.index(each.name)] > 0]
    names = [parameters] if isinstance(parameters, str) else parameters or [*MEASURED, *floating]
    return Precision(
        experiment=experiment.name,
        intervals={name: interval(model, name) for name in names},
        notes=list(experiment.notes),
        provenance=experiment.record(),
    )
