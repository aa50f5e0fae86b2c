"""Formulas in the energy E. They are parsed, and never run as code."""

import ast
import re
from functools import reduce
from typing import Any

import numpy as np

import nuosc_dnn as nd

LONGEST = 200  # characters
HIGHEST_POWER = 10

_SPELLINGS = {"^": "**", "⊕": "|", "−": "-", "×": "*", "·": "*", "√E": "sqrt(E)", "√": "sqrt"}
_PERCENT = re.compile(r"(?<![\w.])(\d+\.?\d*|\.\d+)\s*%")
_FUNCTIONS = {"sqrt": np.sqrt, "exp": np.exp, "log": np.log, "abs": np.abs}
_OF_SEVERAL = {"hypot": np.hypot, "min": np.minimum, "max": np.maximum}
_SIGNS = {ast.USub: np.negative, ast.UAdd: np.positive}
# Python's | binds more loosely than +, as a sum in quadrature does.
_OPERATORS = {ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide, ast.BitOr: np.hypot}
_GRAMMAR = f"numbers, E (in GeV), + - * / ^, ⊕ (in quadrature), % and {', '.join(_FUNCTIONS | _OF_SEVERAL)}"


class Formula:
    """
    >>> float(Formula("12%/sqrt(E) ⊕ 0.08")(4.0))
    0.1
    """

    def __init__(self, text: str) -> None:
        if len(text) > LONGEST:
            raise nd.InputError(f"a formula of {len(text):,} characters is past the limit of {LONGEST}")
        self.text = text
        for spelling, meaning in _SPELLINGS.items():
            text = text.replace(spelling, meaning)
        try:
            self._tree = ast.parse(_PERCENT.sub(r"(\1/100)", text).strip(), mode="eval").body
        except (SyntaxError, ValueError):
            raise nd.InputError(f"{self.text!r} is not a formula. Write every *, and use {_GRAMMAR}") from None

    def __call__(self, energy: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):  # what is not finite is refused where it is used
            return self._value(self._tree, energy)

    def _value(self, node: ast.expr, energy: np.ndarray) -> Any:
        match node:
            case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
                return float(number)
            case ast.Name(id="E"):
                return energy
            case ast.UnaryOp(op, operand) if type(op) in _SIGNS:
                return _SIGNS[type(op)](self._value(operand, energy))
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](self._value(left, energy), self._value(right, energy))
            case ast.BinOp(left, ast.Pow(), right):
                if np.max(np.abs(power := self._value(right, energy))) > HIGHEST_POWER:
                    raise nd.InputError(f"{self.text!r} has a power past the limit of {HIGHEST_POWER}")
                return np.power(self._value(left, energy), power)
            case ast.Call(ast.Name(name), [argument], []) if name in _FUNCTIONS:
                return _FUNCTIONS[name](self._value(argument, energy))
            case ast.Call(ast.Name(name), [_, _, *_] as arguments, []) if name in _OF_SEVERAL:
                return reduce(_OF_SEVERAL[name], (self._value(each, energy) for each in arguments))
        raise nd.InputError(f"{ast.unparse(node)!r} cannot stand in a formula. Use {_GRAMMAR}, with decimal points")
