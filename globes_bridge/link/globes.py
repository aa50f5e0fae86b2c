"""GLoBES's own answers for a definition."""

import json
import os
import subprocess
import sys
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from globes_bridge.errors import AedlWarning, GlobesError
from globes_bridge.link import worker
from globes_bridge.link.library import find_library
from globes_bridge.model import CHI_ERROR_COUNTS
from globes_bridge.reading.files import search_folders
from globes_bridge.reading.reader import NO_VARIABLES, Variables, read

# theta12, theta13, theta23 and delta_cp in radians; dm21 and dm31 in eV².
Point = Mapping[str, float]
_LINES_SHOWN = 8


@dataclass(frozen=True)
class Fit:
    """One local minimisation for ``Globes.minimise`` to do. ``free`` and ``priors`` may also name ``density_scale``.

    Attributes:
        truth: The true oscillation parameters, by name.
        start: The starting values that differ from the truth. Parameters that are not free stay at them.
        free: The names of the parameters that are fitted.
        priors: The widths of Gaussian priors around the truth, for free parameters.
        data: The counts in every bin of each rule. By default Asimov data are used.
        systematics: Whether the systematics are on.

    >>> truth = {"theta12": 0.59, "theta13": 0.15, "theta23": 0.87, "delta_cp": -1.57, "dm21": 7.4e-5, "dm31": 2.5e-3}
    >>> Fit(truth, start={"delta_cp": 0}, free=["theta13", "theta23"], priors={"theta13": 0.002}).systematics
    True
    """

    truth: Point
    start: Point
    free: Collection[str]
    priors: Point = field(default_factory=dict)
    data: Sequence[ArrayLike] | None = None
    systematics: bool = True


@dataclass(frozen=True)
class Minimum:
    """What GLoBES found for one ``Fit``, as ``Globes.minimise`` gives it.

    Attributes:
        chi2: χ² at the minimum.
        params: The parameters at the minimum, by name.
        cpu_seconds: The CPU time of the minimisation, without that of loading the definition.
    """

    chi2: float
    params: dict[str, float]
    cpu_seconds: float


def _complete(point: Point) -> dict[str, float]:
    if missing := [name for name in worker.PARAMETERS if name not in point]:
        raise GlobesError(f"the oscillation parameters lack {', '.join(missing)}")
    return {name: float(point[name]) for name in worker.PARAMETERS}


class Globes:
    """A definition as libglobes, the GLoBES library, sees it.

    Each call runs in a new process, so a crash in GLoBES does not end your program.

    Args:
        path: The path of the ``.glb`` file.
        variables: Values of AEDL variables, by name.
        search_path: More folders in which to look for included files.
        library: Where libglobes is, as for ``find_library``.

    The examples of this class need GLoBES to be installed.

    >>> globes = Globes("DUNE_GLoBES.glb")  # doctest: +SKIP
    """

    def __init__(
        self,
        path: str | Path,
        variables: Variables = NO_VARIABLES,
        search_path: Sequence[str | Path] = (),
        library: str | Path | None = None,
    ) -> None:
        self.library = find_library(library)
        self._path, self._variables = Path(path), dict(variables)
        with warnings.catch_warnings(action="ignore", category=AedlWarning):
            definition = read(path, variables, search_path)
        rules = [(rule, len(detector.bin_centers)) for detector in definition.detectors for rule in detector.rules]
        self._bins = [bins for _, bins in rules]
        functions = [function for rule, _ in rules for function in (rule.chi_on, rule.chi_off)]
        self.own_functions = {each.name: len(each.errors) for each in functions if each.name not in CHI_ERROR_COUNTS}
        folders = [*search_folders(self._path, search_path), *(file.absolute().parent for file in definition.files)]
        self._folders = list(dict.fromkeys(folders))

    def evaluate(self, truth: Point, points: Sequence[Point] = ()) -> dict[str, Any]:
        """Have GLoBES compute the rates at the truth, and ``glbChiSys`` at some points with systematics off and on.

        Args:
            truth: The true oscillation parameters, by name.
            points: The oscillation parameters at which χ² is wanted.

        Returns:
            A dictionary with the keys ``detectors`` (``bin_centers``, ``sampling_points``, ``rules``,
                ``channel_totals``), ``points`` (empty if a χ² function is the author's own), ``truth`` and
                ``cpu_seconds`` (``load``, ``rates``, ``points``).

        >>> truth = {"theta12": 0.59, "theta13": 0.15, "theta23": 0.87, "delta_cp": 0, "dm21": 7.4e-5, "dm31": 2.5e-3}
        >>> answer = Globes("DUNE_GLoBES.glb").evaluate(truth, [truth | {"delta_cp": 1}])  # doctest: +SKIP
        """
        asked = [] if self.own_functions else [_complete(point) for point in points]
        return self._run("evaluate", truth=_complete(truth), points=asked)

    def minimise(self, fits: Sequence[Fit]) -> list[Minimum]:
        """Have GLoBES do some fits, by ``glbChiNP`` with its default Powell minimiser.

        Args:
            fits: The fits to do.

        Returns:
            A ``Minimum`` for each. Its time leaves out that of loading the definition.

        >>> truth = {"theta12": 0.59, "theta13": 0.15, "theta23": 0.87, "delta_cp": 0, "dm21": 7.4e-5, "dm31": 2.5e-3}
        >>> minima = Globes("DUNE_GLoBES.glb").minimise([Fit(truth, {"delta_cp": 1}, ["theta23"])])  # doctest: +SKIP
        """
        if self.own_functions:
            raise GlobesError(f"{self._path}: GLoBES cannot fit without the author's {', '.join(self.own_functions)}")
        for fit in fits:
            if unknown := {*fit.start, *fit.free, *fit.priors} - {*worker.PARAMETERS, "density_scale"}:
                raise GlobesError(f"unknown parameter {min(unknown)!r}. Choose from: {', '.join(worker.PARAMETERS)}")
            if fit.data is not None and [np.size(counts) for counts in fit.data] != self._bins:
                raise GlobesError(f"the data must have one list for each rule, of the lengths {self._bins}")
        requests = [
            vars(fit)
            | {
                "truth": _complete(fit.truth),
                "start": dict(fit.start),
                "free": list(fit.free),
                "priors": dict(fit.priors),
            }
            for fit in fits
        ]
        return [Minimum(**minimum) for minimum in self._run("minimise", fits=requests)]

    def _run(self, task: str, **arguments: Any) -> Any:
        load = {
            "library": self.library,
            "file": str(self._path.absolute()),
            "variables": self._variables,
            "own_functions": self.own_functions,
        }
        request = json.dumps({"load": load, "task": task, "arguments": arguments}, default=lambda array: array.tolist())
        with TemporaryDirectory() as scratch:
            answer = Path(scratch) / "answer.json"
            # GLoBES looks for files in its working directory and then in GLB_PATH. So it finds the same ones as we do.
            child = subprocess.run(
                [sys.executable, "-I", worker.__file__, answer],
                input=request,
                cwd=self._folders[0],
                env=os.environ | {"GLB_PATH": os.pathsep.join(map(str, self._folders[1:]))},
                capture_output=True,
                errors="replace",
                check=False,
            )
            if answer.exists():
                # GLoBES carries on after most errors, often with a default value, so the user must hear of them.
                for line in list(dict.fromkeys(child.stderr.splitlines()))[:_LINES_SHOWN]:
                    if "error" in line.lower() and "deprecated" not in line:
                        warnings.warn(f"{self._path.name}: GLoBES says: {line}", AedlWarning, stacklevel=3)
                return json.loads(answer.read_bytes())
        ending = f"crashed with signal {-child.returncode}" if child.returncode < 0 else "gave up"
        said = "".join(f"\n  {line}" for line in child.stderr.strip().splitlines()[-_LINES_SHOWN:])
        raise GlobesError(f"{self._path}: GLoBES ({self.library}) {ending}{said}")
