"""The values of AEDL's expressions, lists and functions."""

from collections.abc import Callable, Mapping
from typing import Any, cast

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
MOST_UNDEFINED = 50  # the most undefined variables that one message lists
_UNCHANGED = ("copy", "echo", "echon", "line")  # these return their argument; in GLoBES, the last three print it


class UndefinedError(AedlError):
    """Some variables have no value. ``places`` says where each of them is first used.

    As in GLoBES, another variable may be computed from them, and is then undefined too. Only using one in a setting is
    an error.
    """

    def __init__(self, places: Mapping[str, Place]) -> None:
        super().__init__(places)
        self.places = places

    def __str__(self) -> str:
        (first, place), *others = self.places.items()
        text = f"{place}: {first!r} is neither a defined variable nor an AEDL keyword"
        if others:
            text += ". Nor are " + ", ".join(f"{name!r} ({at.path.name}, line {at.line})" for name, at in others)
        options = " ".join(f"--define {name}=VALUE" for name in self.places if not name.startswith("%"))
        return f"{text}. Assign {'them' if others else 'it'} first, or pass {options}" if options else text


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
    """AEDL's interpolation(): linear for order 1, and a natural cubic spline for order 2.

    Outside the given points, it follows the straight line through the nearest two.
    """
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

        try:
            inside = CubicSpline(x, y, bc_type="natural")(where)
        except ValueError:
            raise place.error("the points are too steep for a spline with finite slopes") from None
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
        except UndefinedError:
            if statement.data != "assignment":
                raise
            self._variables[str(statement.children[0])] = UndefinedError(self.undefined(statement))

    def undefined(self, tree: Tree[Word]) -> dict[str, Place]:
        """Find all undefined variables that a statement depends on. Evaluating it would stop at the first."""
        places: dict[str, Place] = {}
        for part in tree.iter_subtrees_topdown():
            if part.data == "variable":
                word = cast(Word, part.children[0])
                value = self._variables.get(word, UndefinedError({str(word): word.place}))
                for name, place in value.places.items() if isinstance(value, UndefinedError) else ():
                    if len(places) < MOST_UNDEFINED:
                        places.setdefault(name, place)
        return places

    def _literal(self, word: Word) -> Value:
        return word.literal

    def _name(self, word: Word) -> Value:
        return str(word)

    def _variable(self, word: Word) -> Value:
        if word not in self._variables:
            raise UndefinedError({str(word): word.place})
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
