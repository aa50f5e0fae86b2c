"""The values of AEDL's expressions, lists and functions."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from lark import Tree

from globes_bridge.errors import AedlError
from globes_bridge.model import Array
from globes_bridge.reading.files import Place
from globes_bridge.reading.syntax import Word

# A number, a list of numbers, a #name, or a list of #names.
Value = float | Array | str | tuple[str, ...]

_OPERATIONS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "sin": np.sin, "cos": np.cos, "tan": np.tan, "asin": np.arcsin, "acos": np.arccos, "atan": np.arctan,
    "log": np.log, "log10": np.log10, "exp": np.exp, "sqrt": np.sqrt, "reverse": np.flip,
}  # fmt: skip
_UNCHANGED = ("copy", "echo", "echon", "line")  # all but the first only print in GLoBES


class UndefinedError(AedlError):
    """A variable without a value. As in GLoBES, other variables may inherit that, but no setting may."""


def _number(value: Value, word: Word) -> float:
    if not isinstance(value, float):
        raise word.place.error(
            f"{str(word)!r} needs a number here, not a {'name' if isinstance(value, str) else 'list'}"
        )
    return value


def _list(values: list[Value], word: Word) -> Value:
    if values and all(isinstance(value, str) for value in values):
        return tuple(map(str, values))
    return np.array([_number(value, word) for value in values])


def _interpolation(arguments: list[Value], place: Place) -> Array:
    """Linear (order 1) or by a natural cubic spline (2); outside the points, along the nearest two."""
    match arguments:
        case [np.ndarray() as x, np.ndarray() as y, float(order), np.ndarray() as where] if 1 <= order < 3:
            pass
        case _:
            raise place.error("interpolation takes a list of x, a list of y, the order 1 or 2, and a list of places")
    if len(x) != len(y) or len(x) <= int(order):
        raise place.error(f"interpolation needs as many y as x, at least {int(order) + 1}; found {len(y)} and {len(x)}")
    if not (np.isfinite([x, y]).all() and (np.diff(x) > 0).all()):
        raise place.error("interpolation needs finite points whose x rise")
    if order < 2:
        inside = np.interp(where, x, y)
    else:
        from scipy.interpolate import CubicSpline

        inside = CubicSpline(x, y, bc_type="natural")(where)
    below = y[0] + (where - x[0]) * (y[1] - y[0]) / (x[1] - x[0])
    above = y[-1] + (where - x[-1]) * (y[-1] - y[-2]) / (x[-1] - x[-2])
    return np.select([where < x[0], where > x[-1]], [below, above], inside)


class Evaluator:
    """Evaluates trees, and keeps the variables that they assign. ``grids`` are the functions without arguments."""

    def __init__(self, variables: Mapping[str, Value], grids: Mapping[str, Callable[[Place], Array]]) -> None:
        self._variables: dict[str, Value | UndefinedError] = dict(variables)
        self._grids = grids
        self._still_given = set(variables)
        self.given_and_used: set[str] = set()

    def __call__(self, tree: Tree[Word]) -> Value:
        return getattr(self, f"_{tree.data}")(*tree.children)

    def run(self, statement: Tree[Word]) -> None:
        try:
            self(statement)
        except UndefinedError as error:
            if statement.data != "assignment":
                raise
            self._variables[str(statement.children[0])] = error

    def _literal(self, word: Word) -> Value:
        return word.literal

    def _name(self, word: Word) -> Value:
        return str(word)

    def _variable(self, word: Word) -> Value:
        if word not in self._variables:
            way_out = "" if word.startswith("%") else f". Assign it first, or pass --define {word}=VALUE"
            raise UndefinedError(
                f"{word.place}: {str(word)!r} is neither a defined variable nor an AEDL keyword{way_out}"
            )
        if isinstance(value := self._variables[word], UndefinedError):
            raise value
        self.given_and_used |= self._still_given & {str(word)}
        return value

    def _assignment(self, word: Word, tree: Tree[Word]) -> Value:
        value = self(tree)
        if word.startswith("%") != isinstance(value, np.ndarray | tuple):
            raise word.place.error(f"cannot assign this to {word}: lists, and only they, have names that begin with %")
        self._variables[word] = value
        self._still_given.discard(word)
        return value

    def _unary(self, sign: Word, tree: Tree[Word]) -> Value:
        return _number(self(tree), sign) * (-1 if sign == "-" else 1)

    def _operation(self, left: Tree[Word], operator: Word, right: Tree[Word]) -> Value:
        return float(_OPERATIONS[operator](_number(self(left), operator), _number(self(right), operator)))

    def _braces(self, brace: Word, *trees: Tree[Word]) -> Value:
        return _list([self(tree) for tree in trees], brace)

    def _call(self, word: Word, *trees: Tree[Word]) -> Value:
        known = [*_FUNCTIONS, *_UNCHANGED, *self._grids, "interpolation"]
        if word not in known:
            raise word.place.error(f"unknown function {str(word)!r}. AEDL has: {', '.join(sorted(known))}")
        arguments = [self(tree) for tree in trees]
        if word == "interpolation":
            return _interpolation(arguments, word.place)
        if (word in self._grids) == bool(arguments):
            raise word.place.error(f"{word}() takes {'no' if arguments else 'an'} argument")
        if word in self._grids:
            return self._grids[word](word.place)
        argument = arguments[0] if len(arguments) == 1 else _list(arguments, word)
        if word in _UNCHANGED:
            return argument
        if isinstance(argument, np.ndarray):
            return _FUNCTIONS[word](argument)
        return float(_FUNCTIONS[word](_number(argument, word)))
