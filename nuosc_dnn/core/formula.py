"""Formulas in the energy or in a table's columns. They are parsed, and never run as code."""

import ast
import re
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError

LONGEST = 1000  # characters
HIGHEST_POWER = 10
_MOST_TERMS = 300

# A formula is turned into Python's syntax by these replacements, in this order. ⊕ becomes |, because that binds more
# loosely than +, as a sum in quadrature does.
_SPELLINGS = {"&&": "&", "||": "|", "&": " and ", "|": " or ", "⊕": "|", "^": "**", "−": "-", "×": "*", "·": "*"}
_SPELLINGS |= {"√E": "sqrt(E)", "√": "sqrt"}
_PLACEHOLDER = re.compile(r"\b_\d+_\b")
_QUOTED = re.compile(r"`([^`]+)`")
_NOT = re.compile(r"!(?!=)")
_PERCENT = re.compile(r"(?<![\w.])(\d+\.?\d*|\.\d+)\s*%")
_FUNCTIONS: dict[str, Any] = {"sqrt": np.sqrt, "exp": np.exp, "log": np.log, "abs": np.abs}
_FUNCTIONS["arccos"] = lambda cosine: np.arccos(np.where(np.abs(cosine) < 1.0001, np.clip(cosine, -1, 1), np.nan))
_OF_SEVERAL: dict[str, Any] = {"hypot": np.hypot, "min": np.minimum, "max": np.maximum}
_UNARY: dict[type, Any] = {ast.USub: np.negative, ast.UAdd: np.positive, ast.Not: np.logical_not}
_UNARY |= {ast.Invert: np.logical_not}
_BINARY: dict[type, Any] = {ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide}
_BINARY |= {ast.BitOr: np.hypot}
_COMPARISONS: dict[type, Any] = {ast.Eq: np.equal, ast.NotEq: np.not_equal, ast.Lt: np.less, ast.Gt: np.greater}
_COMPARISONS |= {ast.LtE: np.less_equal, ast.GtE: np.greater_equal}
_GRAMMAR = (
    "numbers with decimal points, + - * / ^, ⊕ (in quadrature), %, comparisons, and, or, not, "
    f"{', '.join(_FUNCTIONS | _OF_SEVERAL)}, len(list) and where(condition, a, b)"
)


class Reference(NamedTuple):
    """A variable that a formula uses, such as ``E``, ``energy[0]`` or ``len(tracks)``.

    Each of the ``indices`` is a number, an array with a number for each event, or None for ``[:]``. With ``is_length``,
    the formula asks for the length of the list that the indices lead to, instead of a value.
    """

    name: str
    indices: tuple[Array | None, ...] = ()
    is_length: bool = False


Lookup = Callable[[Reference], Any]


def is_true(values: Any) -> Any:
    """Whether a condition holds. NaN, which stands for a missing value, counts as false."""
    return values if np.asarray(values).dtype == bool else np.abs(values) > 0


def check_length(text: str) -> None:
    if len(text) > LONGEST:
        raise InputError(f"a formula of {len(text):,} characters is past the limit of {LONGEST:,}")


class Formula:
    """An expression in the energy, or in the columns of a table.

    Args:
        text: The formula. A variable is a word with any dots and indices, or any text in backticks.

    >>> float(Formula("12%/sqrt(E) ⊕ 0.08")(4.0))
    0.1
    >>> Formula("rec.nu.E[best[0]] > 0.5 && `is CC`").names
    ['best', 'rec.nu.E', 'is CC']
    """

    def __init__(self, text: str) -> None:
        check_length(text)
        self.text = text
        self._quoted = {f"_{number}_": name for number, name in enumerate(_QUOTED.findall(text))}
        for placeholder, name in self._quoted.items():
            text = text.replace(f"`{name}`", placeholder)
        for spelling, meaning in _SPELLINGS.items():
            text = text.replace(spelling, meaning)
        text = " ".join(_PERCENT.sub(r"(\1/100)", _NOT.sub("~", text)).split())
        try:
            self._tree = ast.parse(text, mode="eval").body
        except (SyntaxError, ValueError, MemoryError, RecursionError):  # the last two: brackets are nested too deeply
            raise InputError(f"{self.text!r} is not a formula. Write every *, and use {_GRAMMAR}") from None
        if sum(isinstance(node, ast.expr) for node in ast.walk(self._tree)) > _MOST_TERMS:
            raise InputError(f"{self.text!r} is past the limit of {_MOST_TERMS} numbers, names and operations")
        self.references: list[Reference] = []
        self.evaluate(self._note)
        self.names = list(dict.fromkeys(reference.name for reference in self.references))

    def _note(self, reference: Reference) -> float:
        self.references.append(reference)
        return np.nan

    def __call__(self, energy: Array) -> Array:
        """Evaluate a formula whose only variable is ``E``.

        Args:
            energy: The values of E, in GeV.

        >>> Formula("2 * sqrt(E)")(np.array([1.0, 4.0])).tolist()
        [2.0, 4.0]
        """
        for name, indices, is_length in self.references:
            if name != "E" or indices or is_length:
                other = "a list" if name == "E" else repr(name)
                raise InputError(f"{other} cannot stand in {self.text!r}, whose one variable is E, in GeV")
        return self.evaluate(lambda _: energy)

    def evaluate(self, lookup: Lookup) -> Array:
        """Evaluate a formula with any variables.

        Args:
            lookup: A function that gives the values of a variable. It gets a ``Reference``, which has the variable's
                ``name`` and ``indices``.

        >>> columns = {"lepton": np.array([1.0, 2.0]), "hadrons": np.array([0.5, 0.25])}
        >>> Formula("lepton + 2 * hadrons").evaluate(lambda variable: columns[variable.name]).tolist()
        [2.0, 2.5]
        """
        with np.errstate(all="ignore"):  # the caller refuses values that are not finite
            return self._number(self._tree, lookup)

    def sole_reference(self, lookup: Lookup) -> Reference | None:
        """Give the variable if the formula is nothing but one variable, and otherwise None.

        Such a formula does no arithmetic, so its column may also hold text.

        Args:
            lookup: As for ``evaluate``. It is needed only for variables that are used as indices.

        >>> Formula("topology").sole_reference(lambda variable: 0).name
        'topology'
        """
        with np.errstate(all="ignore"):
            is_variable = isinstance(self._tree, ast.Name | ast.Attribute | ast.Subscript)
            return self._reference(self._tree, lookup) if is_variable else None

    def _reference(self, node: ast.expr, lookup: Lookup) -> Reference:
        match node:
            case ast.Name(name):
                return Reference(self._as_written(name))
            case ast.Attribute(owner, member):
                name, indices, _ = self._reference(owner, lookup)
                return Reference(f"{name}.{self._as_written(member)}", indices)
            case ast.Subscript(_, ast.UnaryOp(ast.USub(), ast.Constant())):
                raise InputError(f"{self.text!r} has a negative index. The last value of x is x[len(x) - 1]")
            case ast.Subscript(owner, ast.Slice(None, None, None)):
                name, indices, _ = self._reference(owner, lookup)
                if indices:
                    raise InputError(f"in {self.text!r}, [:] can only be the first index of {name}")
                return Reference(name, (None,))
            case ast.Subscript(owner, index):
                name, indices, _ = self._reference(owner, lookup)
                return Reference(name, (*indices, self._number(index, lookup)))
        raise self._unknown(node)

    def _as_written(self, text: str) -> str:
        return _PLACEHOLDER.sub(lambda found: self._quoted.get(found[0], found[0]), text)

    def _unknown(self, node: ast.expr) -> InputError:
        part = self._as_written(ast.unparse(node)) if isinstance(node, ast.Call | ast.Constant) else self.text
        return InputError(f"{part!r} cannot stand in a formula. Use {_GRAMMAR}")

    def _number(self, node: ast.expr, lookup: Lookup) -> Array:
        return np.asarray(self._value(node, lookup), float)

    def _value(self, node: ast.expr, lookup: Lookup) -> Any:
        def of(each: ast.expr) -> Array:
            return self._number(each, lookup)

        match node:
            case ast.Constant(value=int() | float() as number):
                return float(str(number + 0))  # by way of text, a huge integer becomes infinite and raises nothing
            case ast.Name() | ast.Attribute() | ast.Subscript():
                return lookup(self._reference(node, lookup))
            case ast.Call(ast.Name("len"), [argument], []):
                return lookup(self._reference(argument, lookup)._replace(is_length=True))
            case ast.UnaryOp(op, operand):
                return _UNARY[type(op)](self._number(operand, lookup))
            case ast.BinOp(left, op, right) if type(op) in _BINARY:
                return _BINARY[type(op)](self._number(left, lookup), self._number(right, lookup))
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
                return reduce(join, (is_true(self._value(each, lookup)) for each in parts))
            case ast.Call(ast.Name("where"), [condition, first, second], []):
                return np.where(is_true(self._value(condition, lookup)), of(first), of(second))
            case ast.Call(ast.Name(name), [argument], []) if name in _FUNCTIONS:
                return _FUNCTIONS[name](of(argument))
            case ast.Call(ast.Name(name), [_, _, *_] as arguments, []) if name in _OF_SEVERAL:
                return reduce(_OF_SEVERAL[name], map(of, arguments))
        raise self._unknown(node)
