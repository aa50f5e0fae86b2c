"""A user's function or torch module as an estimator, and the checks on what it returns."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, fields, replace
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from nuosc_dnn.core.errors import InputError, unknown_name
from nuosc_dnn.detector.observables import Observables
from nuosc_dnn.reco.estimate import Estimate, Estimator, unit_vectors

InputChoice = str | Sequence[str] | Callable[[Observables], Any]

_COLUMNS = [column.name for column in fields(Estimate) if column.name != "density"]
_IN_ORDER = ("energy", "uncertainty", "antineutrino_score")
# A user's network gets this many events at a time, since one that works on pairs of particles needs much memory.
_BATCH = 8192


def _named_inputs(names: Sequence[str], seen: Observables) -> tuple[np.ndarray, ...]:
    """The arguments that these names stand for: the padded particles and their mask, then one matrix."""
    try:
        columns = [np.asarray(attrgetter(name)(seen), np.float32) for name in names if name != "particles"]
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"inputs are names such as particles, lepton.energy or protons.count: {error}") from None
    return (*(seen.padded() if "particles" in names else ()), *([np.column_stack(columns)] if columns else []))


def _is_module(estimator: object) -> bool:
    """Whether the estimator is a torch module. This does not import torch, which is slow and may be missing."""
    return any(kind.__module__.startswith("torch.") for kind in type(estimator).__mro__)


def _call_module(module: Any, *arguments: Any) -> Any:
    import torch

    like = next(module.parameters(), torch.zeros(0))

    def tensor(values: Any) -> torch.Tensor:
        values = torch.as_tensor(values)
        return values.to(like.device) if values.dtype == torch.bool else values.to(like)

    with torch.no_grad():
        if not isinstance(arguments[0], Observables):
            return module(*map(tensor, arguments))
        try:
            return module(*arguments)
        except TypeError as error:
            raise InputError(
                f"the module does not take Observables ({error}). If it takes tensors, say what they hold: "
                "inputs=['lepton.energy', 'hadronic_energy'], or inputs='particles'"
            ) from error


@dataclass(frozen=True)
class _Adapter:
    function: Callable[..., Any]
    inputs: Callable[[Observables], Any] | None
    name: str

    @property
    def __name__(self) -> str:
        return self.name

    def __call__(self, seen: Observables) -> Estimate:
        if self.inputs is None:
            return checked_estimate(self.function(seen), len(seen))
        pieces = []
        for start in range(0, max(len(seen), 1), _BATCH):
            given = self.inputs(batch := seen[start : start + _BATCH])
            pieces.append(checked_estimate(self.function(*given if isinstance(given, tuple) else (given,)), len(batch)))
        names = [name for name in _COLUMNS if getattr(pieces[0], name) is not None]
        return Estimate(**{name: np.concatenate([getattr(piece, name) for piece in pieces]) for name in names})  # type: ignore[arg-type]


def as_estimator(estimator: Callable[..., Any], inputs: InputChoice | None = None) -> Estimator:
    """Wrap a function or a torch module, so that it can be called with ``Observables`` as any estimator is.

    Args:
        estimator: It returns the energies in GeV. To give an uncertainty and an antineutrino score too, it returns up
            to three columns or a tuple in that order, a dictionary with the names of ``Estimate``, or an ``Estimate``.
        inputs: What it is called with, if not with the ``Observables`` themselves. Names such as "lepton.energy" become
            the columns of one matrix with a row for each event. The name "particles" puts the two arrays of
            ``Observables.padded`` before that matrix. You can also give a function that makes the argument, or a tuple
            of arguments, from the observables. A module gets tensors.

    >>> import nuosc_dnn as nd
    >>> total = as_estimator(lambda values, mask: values[:, :, 0].sum(axis=1), inputs="particles")
    >>> total(nd.observe(nd.read_events()[:5])).energy.shape
    (5,)
    """
    if not callable(estimator):
        raise InputError(
            f"the estimator must be a function or a torch module, not {estimator!r:.80}. A config never runs code: "
            "call nd.response('function', estimator=…) in Python, or install yours as a plugin"
        )
    if inputs is not None and not callable(inputs):
        if not inputs:
            raise InputError("inputs names no observable. Give names such as particles or lepton.energy")
        inputs = partial(_named_inputs, [inputs] if isinstance(inputs, str) else inputs)
    name = getattr(estimator, "__name__", type(estimator).__name__)
    if _is_module(estimator):
        # In training mode, dropout and batch norm would make an event's energy depend on its neighbours.
        return _Adapter(partial(_call_module, deepcopy(estimator).eval()), inputs, name)  # type: ignore[attr-defined]
    return estimator if inputs is None else _Adapter(estimator, inputs, name)


def _array(values: Any) -> np.ndarray:
    return np.asarray(values.detach().cpu().double() if hasattr(values, "detach") else values, float)


def _as_estimate(answer: Any, count: int) -> Estimate:
    if isinstance(answer, Estimate):
        return answer
    if isinstance(answer, Mapping):
        for name in answer.keys() - set(_COLUMNS):
            raise unknown_name("output of an estimator", str(name), _COLUMNS)
        if "energy" not in answer:
            raise InputError(f"the estimator returns {', '.join(answer)}, and no energy")
        return Estimate(**answer)
    if isinstance(answer, tuple) and 0 < len(answer) <= len(_IN_ORDER) and np.ndim(answer[0]):
        return Estimate(*answer)
    values = _array(answer)
    return Estimate(*values.T) if values.shape in ((count, 2), (count, 3)) else Estimate(values)


def checked_estimate(answer: object, count: int) -> Estimate:
    """Turn whatever an estimator returned for ``count`` events into an ``Estimate``, and check its numbers."""
    estimate = _as_estimate(answer, count)
    columns: dict[str, Any] = {}
    for name in _COLUMNS:
        if (values := getattr(estimate, name)) is None and name != "energy":
            continue
        values, shape = _array(values), (count, 3) if name == "direction" else (count,)
        if values.shape not in (shape, (*shape, 1)):
            raise InputError(f"the estimator's {name} has shape {values.shape}, and {count} events need {shape}")
        if faults := np.count_nonzero(~np.isfinite(values)):
            raise InputError(
                f"the estimator's {name} is NaN or infinite {faults} times in {count} events. "
                "Give a number for every event, also for one in which nothing is seen"
            )
        if name == "antineutrino_score" and ((values < 0) | (values > 1)).any():
            raise InputError("the estimator's antineutrino_score must lie between 0 and 1. Apply a sigmoid to log odds")
        if name == "uncertainty" and (values < 0).any():
            raise InputError(
                "the estimator's uncertainty is negative. Give it as a fraction of the energy, not its log"
            )
        columns[name] = unit_vectors(values.reshape(shape)) if name == "direction" else values.reshape(shape)
    return replace(estimate, **columns)
