"""Checking this package against an installed GLoBES on the same definition."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import computed_field

import globes_bridge
from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.core.result import Record, Result, Table
from nuosc_dnn.experiment.aedl_import import datasets_of
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.experiment.rates import rates
from nuosc_dnn.fit.minima import load_kernels
from nuosc_dnn.fit.points import chi2_values
from nuosc_dnn.oscillation.parameters import Parameters, Settings, wrap_phase
from nuosc_dnn.oscillation.probabilities import probabilities

RATE_TOLERANCE = 1e-4  # as a fraction of the largest bin
CHI2_TOLERANCE = 0.01, 1e-3  # absolute and relative
_STALLED = "Where χ² differs only with systematics on and GLoBES's is higher, its minimiser may have stopped early."
Outcome = TypeVar("Outcome")


class RuleCheck(Record):
    """How one rule's rates differ. Each difference is the largest in any bin, divided by GLoBES's largest bin."""

    detector: int
    name: str
    events: float
    signal_difference: float
    background_difference: float

    @property
    def agrees(self) -> bool:
        return self.signal_difference <= RATE_TOLERANCE and self.background_difference <= RATE_TOLERANCE


class PointCheck(Record):
    """Both programs' χ² at one point."""

    name: str
    at: Parameters
    systematics: bool
    ours: float
    globes: float

    @property
    def agrees(self) -> bool:
        return abs(self.ours - self.globes) <= CHI2_TOLERANCE[0] + CHI2_TOLERANCE[1] * abs(self.globes)


class GlobesCheck(Result):
    """This package's numbers beside those of GLoBES, as ``check_globes`` gives them. ``agrees`` is the verdict.

    Attributes:
        rules: How much the event rates of each rule differ.
        points: Both values of χ² at each point.
        own_functions: The χ² functions that the definition's author wrote. If there are any, χ² is not compared.
        cpu_seconds: For each task, the CPU time of this package and that of GLoBES.
    """

    rules: list[RuleCheck]
    points: list[PointCheck]
    own_functions: list[str]
    cpu_seconds: dict[str, tuple[float, float]]  # ours and GLoBES's

    @computed_field  # type: ignore[prop-decorator]
    @property
    def agrees(self) -> bool:
        """Whether the two programs agree on every rule and at every point."""
        return all(rule.agrees for rule in self.rules) and all(point.agrees for point in self.points)

    def tables(self) -> list[Table]:
        def verdict(check: RuleCheck | PointCheck) -> str:
            return "yes" if check.agrees else "NO"

        several = any(rule.detector > 1 for rule in self.rules)
        by_rule = Table(
            "Rates: the largest difference in a bin, relative to the largest bin",
            ("rule", "events", "signal", "background", "agree"),
            [
                (
                    f"{rule.detector}: {rule.name}" if several else rule.name,
                    f"{rule.events:.6g}",
                    f"{rule.signal_difference:.1e}",
                    f"{rule.background_difference:.1e}",
                    verdict(rule),
                )
                for rule in self.rules
            ],
            [f"No χ² is compared: {', '.join(self.own_functions)} is the author's own."] if self.own_functions else [],
        )
        stalled = any(point.systematics and point.ours < point.globes and not point.agrees for point in self.points)
        by_point = Table(
            "χ² (glbChiSys)",
            ("point", "systematics", "nuosc", "GLoBES", "agree"),
            [
                (
                    point.name,
                    "on" if point.systematics else "off",
                    f"{point.ours:.5f}",
                    f"{point.globes:.5f}",
                    verdict(point),
                )
                for point in self.points
            ],
            [_STALLED] if stalled else [],
        )
        times = Table(
            "CPU time in ms",
            ("task", "nuosc", "GLoBES"),
            [(task, *(f"{1000 * seconds:.1f}" for seconds in pair)) for task, pair in self.cpu_seconds.items()],
            [f"The engines {'agree' if self.agrees else 'DO NOT agree'} to 1e-4 in rates and 0.01 + 0.1% in χ²."],
        )
        return [table for table in (by_rule, by_point, times) if table.rows]


def _points(truth: Parameters) -> dict[str, Parameters]:
    """The points at which χ² is compared, by name."""
    return {
        "δCP + 90°": replace(truth, delta_cp=float(wrap_phase(np.array(truth.delta_cp + np.pi / 2)))),
        "angles − 5%": replace(
            truth, theta12=0.95 * truth.theta12, theta13=0.95 * truth.theta13, theta23=0.95 * truth.theta23
        ),
        "splittings − 2%": replace(truth, dm21=0.98 * truth.dm21, dm31=0.98 * truth.dm31),
        "other ordering": replace(truth, dm31=truth.dm21 - truth.dm31),
    }


def _timed(work: Callable[[], Outcome]) -> tuple[Outcome, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def _difference(ours: Array, theirs: list[float]) -> float:
    if len(ours) != len(theirs):
        return 1.0
    return float(np.abs(ours - theirs).max() / (np.abs(theirs).max() or np.abs(ours).max() or 1))


def check_globes(
    path: str | Path,
    *,
    truth: Settings | Parameters | None = None,
    variables: Mapping[str, float] | None = None,
    search_path: Sequence[str | Path] = (),
    library: str | Path | None = None,
) -> GlobesCheck:
    """Check that this package and an installed GLoBES give the same numbers for a definition.

    Both compute the event rates at the truth, and χ² at four other points with the systematics off and on. If the
    definition needs χ² functions of its own, only the rates are compared. The example needs libglobes.

    Args:
        path: The path of the definition, a ``.glb`` file.
        truth: True parameters that differ from the default ones, such as ``{"theta23": "40deg"}``.
        variables: Values of AEDL variables, by name. They are set before the definition is read.
        search_path: More folders in which to look for the files that the definition includes.
        library: Where libglobes is: its file, its folder, or GLoBES's install prefix. By default it is searched for.

    >>> import nuosc_dnn as nd
    >>> nd.check_globes("DUNE_GLoBES.glb").agrees  # doctest: +SKIP
    """
    library, parameters = globes_bridge.find_library(library), Parameters().updated(truth or {})
    globes = globes_bridge.Globes(path, variables or {}, search_path, library)
    definition, load_seconds = _timed(lambda: globes_bridge.read(path, variables or {}, search_path))
    experiment = Experiment.of(Path(path).stem, datasets_of(definition), truth=parameters)
    points = {} if globes.own_functions else _points(parameters)
    theirs: dict[str, Any] = globes.evaluate(asdict(parameters), [asdict(point) for point in points.values()])

    # Load the compiled code first, so that it does not count in the times.
    probabilities(parameters, 1.0, 1.0, 1.0)
    load_kernels()
    ours, rate_seconds = _timed(lambda: rates(experiment))
    values, point_seconds = _timed(
        lambda: {on: chi2_values(experiment, points.values(), systematics=on) for on in (False, True)}
    )
    checks = [
        PointCheck(
            name=name,
            at=at,
            systematics=on,
            ours=values[on][index],
            globes=answer[f"chi2_systematics_{'on' if on else 'off'}"],
        )
        for index, ((name, at), answer) in enumerate(zip(points.items(), theirs["points"], strict=True))
        for on in values
    ]
    seconds = {"load": load_seconds, "rates": rate_seconds} | ({"points": point_seconds} if points else {})
    return GlobesCheck(
        rules=[
            RuleCheck(
                detector=number,
                name=rule.name,
                events=rule.signal.sum() + rule.background.sum(),
                signal_difference=_difference(rule.signal, answer["signal"]),
                background_difference=_difference(rule.background, answer["background"]),
            )
            for number, (detector, answers) in enumerate(zip(ours.detectors, theirs["detectors"], strict=True), 1)
            for rule, answer in zip(detector.rules, answers["rules"], strict=True)
        ],
        points=checks,
        own_functions=list(globes.own_functions),
        cpu_seconds={task: (spent, theirs["cpu_seconds"][task]) for task, spent in seconds.items()},
        provenance=Provenance.of(definition.files, truth=asdict(parameters), variables=dict(variables or {})),
    )
