"""Running the statements of a parsed file from top to bottom, which gives one section for each detector."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, cast

from lark import Tree

from globes_bridge.errors import AedlError
from globes_bridge.model import Array
from globes_bridge.reading import limits
from globes_bridge.reading.blocks import Block, DetectorSection, Grid
from globes_bridge.reading.expressions import MOST_UNDEFINED, Evaluator, UndefinedError, Value
from globes_bridge.reading.files import Place
from globes_bridge.reading.keywords import SETTINGS, Text, checked
from globes_bridge.reading.syntax import Word

# Giving one of these lists also sets the keyword that counts its entries, unless that is set already.
_COUNTERS = {
    "$binsize": "$bins",
    "$sampling_stepsize": "$sampling_points",
    "$lengthtab": "$densitysteps",
    "$densitytab": "$densitysteps",
}


class Interpreter:
    def __init__(self, variables: Mapping[str, Value], start: Place, engines: Collection[str] = ()) -> None:
        self._variables, self._start, self._engines = variables, start, engines
        self._evaluators: list[Evaluator] = []
        self._undefined: dict[str, Place] = {}
        self.sections: list[DetectorSection] = []
        self._begin_experiment(start)

    def run(self, tree: Tree[Word]) -> list[DetectorSection]:
        """Run all statements. Those with undefined variables are skipped, so that one error can name them all."""
        try:
            self._run(tree)
        except AedlError:
            if not self._undefined:  # otherwise the error may just come from a statement that was skipped
                raise
        if self._undefined:
            raise UndefinedError(self._undefined)
        for name in self._variables:
            if not any(name in each.given_and_used for each in self._evaluators):
                self._start.warn(
                    f"the given {name} has no effect: the file sets that variable itself, or never uses it"
                )
        return self.sections

    def _run(self, tree: Tree[Word]) -> None:
        for statement in tree.children:
            if isinstance(statement, Word):
                if len(self.sections) == limits.DETECTORS:
                    raise statement.place.error(f"past the limit of {limits.DETECTORS} detectors")
                (self._begin_experiment if statement == "#NEXT#" else self._begin_detector)(statement.place)
            elif statement.data == "group":
                kind, name, *body = cast(list[Any], statement.children)
                block = self._open(kind, name)
                for inner in body:
                    self._execute(inner, block)
            else:
                self._execute(statement, self.sections[-1].settings)
        if sum(len(section.of_kind("channel")) for section in self.sections) > limits.CHANNELS:
            raise self.sections[-1].settings.place.error(f"past the limit of {limits.CHANNELS:,} channels in all")

    def _begin_experiment(self, place: Place) -> None:
        self.sections.append(DetectorSection(Block("", "", place)))
        grids = {
            "bincenter": self._centers(DetectorSection.bins),
            "samplingbincenter": self._centers(DetectorSection.sampling),
        }
        self._evaluate = Evaluator(self._variables, grids)
        self._evaluators.append(self._evaluate)

    def _begin_detector(self, place: Place) -> None:
        parent = self.sections[-1]
        inherited = {name: block for name, block in parent.blocks.items() if block.kind != "rule"}
        self.sections.append(DetectorSection(parent.settings.copy(place), inherited, parent.systematics))

    def _centers(self, grid: Callable[[DetectorSection], Grid]) -> Callable[[Place], Array]:
        def so_far(place: Place) -> Array:
            settings = self.sections[-1].settings
            if missing := [keyword for keyword in ("$emin", "$emax", "$bins") if keyword not in settings]:
                raise place.error(f"bin centres are asked for before {missing[0]} is set")
            return grid(self.sections[-1]).centers

        return so_far

    def _open(self, kind: Word, word: Word) -> Block:
        """Begin a block. If its name was used before, a rule or a channel keeps its earlier settings."""
        section, name, place = self.sections[-1], str(word), word.place
        if kind not in SETTINGS:
            raise place.error(f"unknown keyword {kind}(): AEDL's blocks are {', '.join(filter(None, SETTINGS))}")
        home = section.systematics if kind == "sys" else section.blocks
        block = Block(str(kind), name, place)
        if name in section.blocks or name in section.systematics:
            earlier = section.named(name, place, kind)
            if kind in ("rule", "channel"):
                block = earlier.copy(place)
            elif "@energy" in earlier:
                block.set("@energy", earlier["@energy"], earlier.places["@energy"])
        elif len(home) == limits.NAMES:
            raise place.error(f"past the limit of {limits.NAMES:,} names")
        home[name] = block
        return block

    def _execute(self, statement: Tree[Word], block: Block) -> None:
        try:
            if statement.data == "setting":
                self._set(block, *cast(list[Any], statement.children))
            elif statement.data == "name":
                word = cast(Word, statement.children[0])
                is_conditional = word.startswith(("#if", "#else", "#endif", "#define"))
                hint = "The AEDL of GLoBES 3.2.18 has no conditionals" if is_conditional else "Comments begin with //"
                raise word.place.error(f"unknown keyword or stray name {word}. {hint}")
            else:
                self._evaluate.run(statement)
        except UndefinedError as error:
            is_channel = statement.children[0] == "@channel"  # its flavours only look like variables
            for name, place in (error.places if is_channel else self._evaluate.undefined(statement)).items():
                self._undefined.setdefault(name, place)
            if len(self._undefined) >= MOST_UNDEFINED:
                raise
        except RecursionError:
            first = next(
                child
                for tree in statement.iter_subtrees_topdown()
                for child in tree.children
                if isinstance(child, Word)
            )
            raise first.place.error("this expression is nested too deeply") from None

    def _set(self, block: Block, word: Word, *trees: Tree[Word]) -> None:
        items = [item for tree in trees for item in self._items(tree, word == "@channel")]
        keyword, value = checked(block.kind, str(word), items, word.place)
        if keyword == "$oscillation_engine" and value not in self._engines:
            raise word.place.error(
                f"$oscillation_engine names {value!r}, which its author's program registers. Say which model it stands "
                f"for, as in --engine {value}=sterile, or =standard for three-flavour oscillations"
            )
        if keyword in ("@type", "@sigma_e") and "@energy" in block:
            word.place.warn(f"{block} has an @energy matrix. As in GLoBES, that is used and {keyword} is not")
        block.set(keyword, value, word.place)
        if keyword in _COUNTERS and _COUNTERS[keyword] not in block:
            block.set(_COUNTERS[keyword], len(value), word.place)

    def _items(self, tree: Tree[Word], words_are_flavours: bool) -> list[Any]:
        first, last = cast(Any, tree.children[0]), tree.children[-1]
        if tree.data == "rows":
            return first.literal
        if tree.data == "string":
            return [Text(first[1:-1])]
        if tree.data == "term":
            return [[self._evaluate(first), str(last)]]
        if tree.data == "sign" or (tree.data == "variable" and words_are_flavours):
            return [str(first)]
        return [self._evaluate(tree)]
