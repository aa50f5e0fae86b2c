"""Formulas in the energy or in a table's columns. They are parsed, and never run as code."""

import ast
import re
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError

LONGEST = 400  # characters
HIGHEST_POWER = 10
_MOST_TERMS = 150

# In this order. Python's | binds more loosely than +, as a sum in quadrature does.
_SPELLINGS = {"&&": "&", "||": "|", "&": " and ", "|": " or ", "⊕": "|", "^": "**", "−": "-", "×": "*", "·": "*"}
_SPELLINGS |= {"√E": "sqrt(E)", "√": "sqrt"}
_QUOTED = re.compile(r"`([^`]+)`")
_NOT = re.compile(r"!(?!=)")
_PERCENT = re.compile(r"(?<![\w.])(\d+\.?\d*|\.\d+)\s*%")
_FUNCTIONS: dict[str, Any] = {"sqrt": np.sqrt, "exp": np.exp, "log": np.log, "abs": np.abs}
_OF_SEVERAL: dict[str, Any] = {"hypot": np.hypot, "min": np.minimum, "max": np.maximum}
_UNARY: dict[type, Any] = {ast.USub: np.negative, ast.UAdd: np.positive, ast.Not: np.logical_not}
_UNARY |= {ast.Invert: np.logical_not}
_BINARY: dict[type, Any] = {ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide}
_BINARY |= {ast.BitOr: np.hypot}
_COMPARISONS: dict[type, Any] = {ast.Eq: np.equal, ast.NotEq: np.not_equal, ast.Lt: np.less, ast.Gt: np.greater}
_COMPARISONS |= {ast.LtE: np.less_equal, ast.GtE: np.greater_equal}
_GRAMMAR = (
    "numbers with decimal points, + - * / ^, ⊕ (in quadrature), %, comparisons, and, or, not, "
    f"and {', '.join(_FUNCTIONS | _OF_SEVERAL)} and where(condition, a, b)"
)

Lookup = Callable[[str], Any]


def is_true(values: Any) -> Any:
    """NaN, which stands for a missing entry, is not."""
    return np.abs(values) > 0


class Formula:
    """``names`` lists its variables: words, with any dots and an index, or any text in backticks.

    >>> float(Formula("12%/sqrt(E) ⊕ 0.08")(4.0))
    0.1
    >>> Formula("rec.nu.E[0] > 0.5 && `is CC`").names
    ['rec.nu.E[0]', 'is CC']
    """

    def __init__(self, text: str) -> None:
        if len(text) > LONGEST:
            raise InputError(f"a formula of {len(text):,} characters is past the limit of {LONGEST}")
        self.text = text
        self._quoted = {f"_{number}_": name for number, name in enumerate(_QUOTED.findall(text))}
        for stand_in, name in self._quoted.items():
            text = text.replace(f"`{name}`", stand_in)
        for spelling, meaning in _SPELLINGS.items():
            text = text.replace(spelling, meaning)
        try:
            self._tree = ast.parse(_PERCENT.sub(r"(\1/100)", _NOT.sub("~", text)).strip(), mode="eval").body
        except (SyntaxError, ValueError):
            raise InputError(f"{self.text!r} is not a formula. Write every *, and use {_GRAMMAR}") from None
        if sum(isinstance(node, ast.expr) for node in ast.walk(self._tree)) > _MOST_TERMS:
            raise InputError(f"{self.text!r} is past the limit of {_MOST_TERMS} numbers, names and operations")
        names: dict[str, float] = {}
        self.evaluate(lambda name: names.setdefault(name, 1.0))
        self.names = list(names)

    def __call__(self, energy: Array) -> Array:
        """As a function of E."""
        if others := [name for name in self.names if name != "E"]:
            raise InputError(f"{others[0]!r} cannot stand in {self.text!r}, whose one variable is E, in GeV")
        return self.evaluate(lambda _: energy)

    def evaluate(self, lookup: Lookup) -> Array:
        with np.errstate(all="ignore"):  # what is not finite is refused where it is used
            return self._number(self._tree, lookup)

    def _number(self, node: ast.expr, lookup: Lookup) -> Array:
        return np.asarray(self._value(node, lookup), float)

    def _value(self, node: ast.expr, lookup: Lookup) -> Any:
        def of(each: ast.expr) -> Array:
            return self._number(each, lookup)

        match node:
            case ast.Constant(value=int() | float() as number):
                return float(str(number + 0))  # too long an integer becomes infinite
            case ast.Name() | ast.Attribute() | ast.Subscript():
                return lookup(
                    re.sub(r"\b_\d+_\b", lambda found: self._quoted.get(found[0], found[0]), ast.unparse(node))
                )
            case ast.UnaryOp(op, operand):
                return _UNARY[type(op)](of(operand))
            case ast.BinOp(left, op, right) if type(op) in _BINARY:
                return _BINARY[type(op)](of(left), of(right))
            case ast.BinOp(left, ast.Pow(), right):
                if (np.abs(power := of(right)) > HIGHEST_POWER).any():
                    raise InputError(f"{self.text!r} has a power past the limit of {HIGHEST_POWER}")
                return np.power(of(left), power)
            case ast.Compare(left, ops, rest) if all(type(op) in _COMPARISONS for op in ops):
                sides = [of(each) for each in (left, *rest)]
                return reduce(
                    np.logical_and, (_COMPARISONS[type(op)](*sides[at : at + 2]) for at, op in enumerate(ops))
                )
            case ast.BoolOp(op, parts):
                join: Any = np.logical_and if isinstance(op, ast.And) else np.logical_or
                return reduce(join, (is_true(of(each)) for each in parts))
            case ast.Call(ast.Name("where"), [condition, first, second], []):
                return np.where(is_true(of(condition)), of(first), of(second))
            case ast.Call(ast.Name(name), [argument], []) if name in _FUNCTIONS:
                return _FUNCTIONS[name](of(argument))
            case ast.Call(ast.Name(name), [_, _, *_] as arguments, []) if name in _OF_SEVERAL:
                return reduce(_OF_SEVERAL[name], map(of, arguments))
        raise InputError(f"{ast.unparse(node)!r} cannot stand in a formula. Use {_GRAMMAR}")
