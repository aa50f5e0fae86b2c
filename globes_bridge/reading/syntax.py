"""Splitting AEDL text into tokens, with included files put in their places, and parsing those into a tree."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from lark import Lark, Token, Tree, UnexpectedToken
from lark.lexer import Lexer

from globes_bridge.model import Array
from globes_bridge.reading import limits
from globes_bridge.reading.files import Files, Place

_COMMENT = r"//[^\n]*+|/\*.*?\*/"
_LIST = rf"\{{(?:[-+0-9.eE,\s]++|{_COMMENT})*+\}}"
_IDENTIFIER = r"[A-Za-z][A-Za-z0-9_]*+"
_PATTERNS = {
    "SKIP": rf"(?:\s++|{_COMMENT}|%!GLoBES)++",
    "UNCLOSED": r'/\*|"[^"]*+\Z',
    # Most of a definition is tables. For speed, a whole list or matrix of plain numbers is therefore one token.
    "NUMBERS": _LIST,
    "NUMBER": r"(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?",
    "INCLUDE": r'include\s*+"[^"\n]*+"',
    "STRING": r'"[^"]*+"',
    "SECTION": r"\#DETECTOR\#|\#NEXT\#",
    "NAME": rf"\#{_IDENTIFIER}",
    "SETTING": rf"[$@]{_IDENTIFIER}",
    "LIST_WORD": rf"%{_IDENTIFIER}",
    "KIND": rf"{_IDENTIFIER}(?=\s*+\(\s*+\#)",
    "WORD": _IDENTIFIER,
    "MARK": r".",
}
_TOKEN = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _PATTERNS.items()), re.DOTALL)
_NEXT_ROW = re.compile(rf"\s*+:\s*+({_LIST})", re.DOTALL)
_MARKS = {
    "+": "SIGN", "-": "SIGN", "*": "TIMES", "/": "TIMES", "^": "POWER", "{": "LEFT_BRACE", "}": "_RIGHT_BRACE",
    "(": "_OPEN", ")": "_CLOSE", "<": "_BEGIN", ">": "_END", ":": "_COLON", ";": "_SEMICOLON", "=": "_EQUALS",
    "@": "_AT", ",": "_COMMA",
}  # fmt: skip
_MARK_OF = {kind: mark for mark, kind in _MARKS.items()}


class Word(Token):
    """A token that knows its file and, if it is a number, a list or a matrix, its value."""

    place: Place
    literal: Any


class _Passthrough(Lexer):
    """Hands the tokens that ``_tokens`` has made to lark's parser as they are."""

    def __init__(self, configuration: Any) -> None:
        pass

    def lex(self, tokens: Iterator[Word]) -> Iterator[Word]:  # type: ignore[override]
        return tokens


@cache
def _parser() -> Lark:
    return Lark.open("aedl.lark", rel_to=__file__, parser="lalr", lexer=_Passthrough, maybe_placeholders=False)


def _plain_rows(text: str, first: re.Match[str], place: Place) -> tuple[list[Array], int]:
    """Read the lists of plain numbers, joined by colons, that begin here. Gives them, and where they end."""
    rows: list[Array] = []
    end = first.start()
    match: re.Match[str] | None = first
    while match:
        inside = match[match.lastindex or 0][1:-1]
        if inside.count(",") >= limits.LIST_LENGTH or len(rows) == limits.LIST_LENGTH:
            raise place.error(f"this list is past the limit of {limits.LIST_LENGTH:,} entries")
        if "/" in inside:
            inside = re.sub(_COMMENT, " ", inside, flags=re.DOTALL)
        try:
            rows.append(np.array(inside.split(","), dtype=float))
        except ValueError:
            break
        end = match.end()
        match = _NEXT_ROW.match(text, end)
    return rows, end


def _tokens(files: Files, path: Path, text: str, including: tuple[Path, ...]) -> Iterator[Word]:
    position, line = 0, 1
    while match := _TOKEN.match(text, position):
        kind, found, place = str(match.lastgroup), match[0], Place(path, line)
        literal: Any = float(found) if kind == "NUMBER" else None
        if kind == "NUMBERS":
            rows, end = _plain_rows(text, match, place)
            kind, found = ("ROWS" if len(rows) > 1 else "NUMBERS", text[position:end]) if rows else ("MARK", "{")
            literal = rows[0] if len(rows) == 1 else rows
        position += len(found)
        line += found.count("\n")
        if kind == "INCLUDE":
            yield from _included(files, found.split('"')[1], place, (*including, path))
        elif kind == "UNCLOSED":
            raise place.error(f"this {'comment' if found == '/*' else 'string'} is never closed")
        elif kind == "MARK" and found not in _MARKS:
            raise place.error(f"the character {found!r} has no meaning here in AEDL")
        elif kind != "SKIP":
            word = Word(_MARKS[found] if kind == "MARK" else kind, "{" if found[0] == "{" else found)
            word.place, word.literal = place, literal
            yield word


def _included(files: Files, name: str, place: Place, including: tuple[Path, ...]) -> Iterator[Word]:
    path = files.find(name, place)
    if any(path.samefile(other) for other in including):
        raise place.error(f"include cycle: {' → '.join(other.name for other in (*including, path))}")
    if len(including) > limits.INCLUDE_DEPTH:
        raise place.error(f"includes are nested past the limit of {limits.INCLUDE_DEPTH}")
    return _tokens(files, path, files.text(path), including)


def parse(files: Files, text: str) -> Tree[Word]:
    """Parse the text of the main file, and every file that it includes."""
    last = Place(files.entry, 1)

    def counted() -> Iterator[Word]:
        nonlocal last
        for count, word in enumerate(_tokens(files, files.entry, text, ())):
            last = word.place
            if count == limits.TOKENS:
                raise last.error(f"the definition is past the limit of {limits.TOKENS:,} words and signs")
            yield word

    try:
        return _parser().parse(counted())  # type: ignore[return-value]
    except UnexpectedToken as error:
        found = "end of the file" if error.token.type == "$END" else repr(str(error.token)[:40])
        closers = [kind for kind in ("_RIGHT_BRACE", "_CLOSE", "_BEGIN", "_END") if kind in error.expected]
        hint = f"; is a {_MARK_OF[closers[0]]!r} or a separator missing before it?" if len(closers) == 1 else ""
        raise last.error(f"unexpected {found}{hint}") from None
