"""The gains of several responses over a baseline, as a result that prints and saves."""

from collections.abc import Callable, Sequence
from typing import Any

from nuosc_dnn.core.result import Record, Result, Table
from nuosc_dnn.oscillation.parameters import Parameters, label, shown
from nuosc_dnn.sensitivity.figures import figure

OWN_RESPONSE = "the experiment's own response"
_SHALLOW = 0.5
_LIMITED = (
    "Systematics outweigh statistics in these figures: {}. A small change in them is worth much exposure, by an amount "
    "that depends on the priors, so quote the figures themselves."
)


class GainPart(Record):
    """A part of a gain, in its units, with an error that is paired with those of the other parts."""

    gain: float | None
    error: float | None


class Gain(Record):
    """What a response is worth for one figure of merit, as ``compare`` finds it. A gain of 0.18 is +18% in exposure.

    Attributes:
        value: The figure itself.
        baseline_value: The baseline's, with the same uncertainties.
        ratio: ``value`` over ``baseline_value``.
        gain: Over the baseline. It is None, with a ``reason``, where an exposure says nothing about the figure.
        gain_error: ``monte_carlo_error`` and ``sampling_error`` in quadrature; None if a matrix's events are unknown.
        gain_without_class_systematics: The gain if both responses are known, with the experiment's own systematics.
        gain_over_calorimetric: Over the ``rival``, which is calorimetry on the same events.
        gain_over_calorimetric_classes: For a response with classes, over calorimetry in its own classes.
        monte_carlo_error: From the number of events behind the two responses, paired where they share events.
        sampling_error: From the grid of true energies.
        noise_bias: What the noise in the matrices had added to ``gain``. It has been taken out of every gain.
        baseline_slope: The power of the exposure with which the baseline's Δχ² or 1/σ² grows, where it reaches
            ``value``. It is 1 without systematics. The lower it is, the more exposure a small change is worth.
        parts: For a selection, what its ``energy``, ``efficiency``, ``backgrounds`` and ``uncertainties`` add.
        value_without: The figure as it would be without each kind of uncertainty in turn.
    """

    value: float
    baseline_value: float | None = None
    ratio: float | None = None
    gain: float | None
    gain_error: float | None
    gain_without_class_systematics: float | None
    gain_without_class_systematics_error: float | None = None
    rival: str | None = None
    gain_over_calorimetric: float | None
    gain_over_calorimetric_error: float | None
    gain_over_calorimetric_classes: float | None = None
    gain_over_calorimetric_classes_error: float | None = None
    monte_carlo_error: float | None
    sampling_error: float | None
    noise_bias: float | None
    baseline_slope: float | None = None
    parts: dict[str, GainPart] = {}
    value_without: dict[str, float] = {}
    reason: str | None
    converged: bool


def percent(gain: float | None, error: float | None = None) -> str:
    """A gain in %, with two decimals where its error needs them."""
    if gain is None:
        return "–"
    decimals = 2 if error and error < 0.00095 else 1
    return f"{100 * gain:+z.{decimals}f}" + (f" ± {max(100 * error, 0.01):.{decimals}f}" if error else "")


def _headline(gain: Gain, name: str) -> str:
    if gain.gain is None and gain.ratio and gain.baseline_value:
        return f"× {figure(name).displayed(gain.value) / figure(name).displayed(gain.baseline_value):.2f}"
    return percent(gain.gain, gain.gain_error)


class Comparison(Result):
    """The result of ``compare``.

    Attributes:
        baseline_name: What the gains are over.
        baseline: Each figure with that response.
        gains: A ``Gain`` as ``gains[response][figure]``.
        treatment: A sentence on the uncertainties that both sides have.
    """

    experiment: str
    exposure: float | None
    exposure_unit: str = "kt·MW·yr"
    truth: Parameters
    baseline_name: str = OWN_RESPONSE
    baseline: dict[str, float]
    gains: dict[str, dict[str, Gain]]
    treatment: list[str] = []
    notes: list[str]

    @property
    def shown(self) -> dict[str, dict[str, Gain]]:
        """The gains for tables and plots, which leave out the baseline's over itself."""
        return {name: gains for name, gains in self.gains.items() if name != self.baseline_name} or self.gains

    def _table(self, title: str, columns: dict[str, Sequence[str]], notes: Sequence[str] = ()) -> list[Table]:
        titles = [figure(name).title_without_unit for name in self.baseline]
        return (
            [Table(title, ("", *columns), list(zip(titles, *columns.values(), strict=True)), notes)] if columns else []
        )

    def _columns(self, key: str, is_shown: Callable[[Gain], Any]) -> dict[str, Sequence[str]]:
        """One kind of gain with its error, for each response that has a figure for which it ``is_shown``."""
        return {
            name: [percent(getattr(each, key), getattr(each, f"{key}_error")) for each in gains.values()]
            for name, gains in self.shown.items()
            if any(map(is_shown, gains.values()))
        }

    def _over_calorimetry(self, plugin: str, title: str) -> list[Table]:
        """The table of the gains over a calorimetric plugin, unless they repeat those over the baseline."""
        key = f"gain_over_{plugin}"

        def is_news(each: Gain) -> bool:
            is_repeated = self.baseline_name == plugin and getattr(each, key) == each.gain
            return bool(getattr(each, key)) and plugin in (each.rival, "calorimetric_classes") and not is_repeated

        return self._table(f"Exposure gain over {title} on the same events [%]", self._columns(key, is_news))

    def _values(self) -> Table:
        values = {self.baseline_name: self.baseline}
        for name, gains in self.shown.items():
            own = {key: each.baseline_value or self.baseline[key] for key, each in gains.items()}
            if any(abs(own[key] - value) > 1e-6 * value for key, value in self.baseline.items()):
                values[f"baseline of {name}"] = own
            values[name] = {key: each.value for key, each in gains.items()}
        rows = [
            [figure(name).title, *(f"{figure(name).displayed(each[name]):#.3g}" for each in values.values())]
            for name in self.baseline
        ]
        return Table("The figures themselves", ("", *values), rows)

    def _parts(self) -> list[Table]:
        tables = []
        for name, gains in self.shown.items():
            columns: dict[str, Any] = {
                part: [percent(each.parts[part].gain, each.parts[part].error) for each in gains.values()]
                for part in next(iter(gains.values())).parts
            }
            tables += self._table(f"Where the gain of {name} over {self.baseline_name} comes from [%]", columns)
        return tables

    def _costs(self) -> list[Table]:
        """The table of what each kind of uncertainty costs, for the last response that has several kinds."""
        names = [name for name, gains in self.shown.items() if any(each.value_without for each in gains.values())]
        if not names:
            return []

        def cost(name: str, gain: Gain, source: str) -> str:
            if source not in gain.value_without:
                return "–"
            with_it, without = (figure(name).displayed(each) for each in (gain.value, gain.value_without[source]))
            return f"{100 * (with_it / without - 1):+z.1f}"

        gains = self.shown[names[-1]]
        sources = dict.fromkeys(source for each in gains.values() for source in each.value_without)
        columns: dict[str, Any] = {
            source: [cost(name, each, source) for name, each in gains.items()] for source in sources
        }
        return self._table(f"What each kind of uncertainty does to the figures of {names[-1]} [%]", columns)

    @property
    def limited_by_systematics(self) -> list[str]:
        """The figures in which a small change is worth much exposure, since systematics outweigh statistics."""
        every = ((name, gain) for gains in self.shown.values() for name, gain in gains.items())
        return list(dict.fromkeys(name for name, gain in every if (gain.baseline_slope or 1) < _SHALLOW))

    def _caution(self) -> list[str]:
        limited = self.limited_by_systematics
        titles = ", ".join(figure(name).title_without_unit for name in limited)
        return [_LIMITED.format(titles)] if limited else []

    def tables(self) -> list[Table]:
        exposure = f", {self.exposure:.4g} {self.exposure_unit}" if self.exposure else ""
        truth = ", ".join(
            f"{label(name)} = {shown(name, getattr(self.truth, name))}" for name in ("theta23", "delta_cp", "dm31")
        )
        every = [(name, gain) for gains in self.gains.values() for name, gain in gains.items()]
        reasons = dict.fromkeys(f"{name}: {gain.reason}." for name, gain in every if gain.reason)
        return [
            *self._table(
                f"Exposure gain over {self.baseline_name} [%]",
                {name: [_headline(each, key) for key, each in gains.items()] for name, gains in self.shown.items()},
                [f"{self.experiment}{exposure}. True values: {truth}.", *self.treatment, *self._caution()],
            ),
            *self._over_calorimetry("calorimetric", "calorimetry"),
            *self._over_calorimetry("calorimetric_classes", "calorimetry in event classes"),
            *self._parts(),
            *self._table(
                f"Exposure gain over {self.baseline_name} if both responses were known [%]",
                self._columns(
                    "gain_without_class_systematics", lambda each: each.gain != each.gain_without_class_systematics
                ),
            ),
            self._values(),
            *self._costs(),
            *([Table("Notes", (), (), [*reasons, *self.notes])] if reasons or self.notes else []),
        ]
