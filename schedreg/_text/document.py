"""Reading YAML nodes as plain data, and finding the place of a key.

A scalar is null, true, false, a decimal number or else text. Text such as `yes`, `1:30` or
`2024-01-01` then fails wherever a number is needed, with no rule of its own.
"""

import copy
import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple

from schedreg._text.nodes import MAX_DEPTH, MAX_VALUES, TOO_DEEP, Node, compose
from schedreg._text.spelling import (
    canonical,
    invisible_character,
    read_index,
    read_number,
    spelt_in,
)
from schedreg.errors import ConfigError, KeyPath, Problem, suggest

_WORDS = {"null": None, "~": None, "true": True, "false": False}
_MAY_BE_BLANK = ("transforms", "then", "sweep")  # as they are once their items are commented out
_CHARACTERS_A_VALUE = 100  # long text counts as many values, or aliases could multiply it
_SELF_REFERENCE = "this anchor's alias refers to itself; remove the alias"
_DECIMAL_COMMA = "write a decimal point, not a decimal comma"


class MissingKeyError(ConfigError):
    """The file lacks the part that `key` picks."""


class Member(NamedTuple):
    key: Node
    value: Node


class Document:
    """One YAML or JSON file. Only the parts that are read have to follow our rules.

    Reading collects mistakes in `problems` and carries on, so that all are reported together.
    """

    def __init__(self, content: bytes, source: str) -> None:
        self.source = source
        self.size = len(content)
        self.root, self._parsed = compose(content, source)
        self.problems: list[Problem] = []
        self._members: dict[Node, dict[str, Member]] = {}
        self._merging: set[Node] = set()
        self._budget = MAX_VALUES

    @property
    def value_count(self) -> int:
        """The keys and values in the file, or those read from it if aliases made them more."""
        return max(self._parsed, MAX_VALUES - self._budget)

    def unread(self) -> "Document":
        """A copy to look through, since a document reports each mistake only once."""
        twin = copy.copy(self)
        twin.problems, twin._members = [], {}
        return twin

    def select(self, key: str | None) -> tuple[Node, KeyPath]:
        """The node at a dotted key, and its path."""
        node, path = self.root, KeyPath()
        for part in key.split(".") if key else ():
            member = self._child(node, part, path)
            if member is None:
                hint = suggest(part, self.members(node, path) if node.is_mapping else ())
                error = self.error([Problem(f"has no key {part!r}; {hint}", path)])
                raise MissingKeyError.of(error.problems)
            node, path = member.value, (*path, part)
        # Outside this part, only what makes the way to it ambiguous matters.
        self.problems = [p for p in self.problems if p.path[: len(path)] == path[: len(p.path)]]
        return node, path

    def read(self, node: Node, path: KeyPath, holders: tuple[Node, ...] = ()) -> Any:
        """The plain data of a node. Each use of an alias is a copy."""
        text = node.text
        self._spend(1 + len(text or "") // _CHARACTERS_A_VALUE, node)
        if node.event.tag:
            self._note("tags are not supported; remove it and write a plain value", node, path)
        if text is not None:
            return self._scalar(node, text, path)
        if node in holders:
            raise self._fatal(_SELF_REFERENCE, node)
        if len(holders) > MAX_DEPTH:
            raise self._fatal(TOO_DEEP, node)
        holders = (*holders, node)
        if node.is_mapping:
            members = self.members(node, path)
            self._spend(sum(map(len, members)) // _CHARACTERS_A_VALUE, node)
            return {key: self.read(members[key].value, (*path, key), holders) for key in members}
        self._check_commas(node, path)
        return [self.read(item, (*path, at), holders) for at, item in enumerate(node.children)]

    def read_aside(self, node: Node) -> Any:
        """Like `read`, for a part that need not follow our rules. Its mistakes are raised."""
        known = len(self.problems)
        try:
            value = self.read(node, ())
            if self.problems[known:]:
                raise ConfigError.of(self.problems[known:])
            return value
        finally:
            del self.problems[known:]

    def members(self, node: Node, path: KeyPath) -> dict[str, Member]:
        """A mapping's members by the text of their keys, with `<<` merged in."""
        if node not in self._members:
            members = self._own_members(node, path)
            if "<<" in members:
                merged = self._merged(node, members.pop("<<").value, path)
                # A local key overrides a merged one however either is spelt.
                local = set(map(canonical, members))
                kept = {key: each for key, each in merged.items() if canonical(key) not in local}
                members = kept | members
            self._members[node] = members
        return self._members[node]

    def locate(self, problem: Problem) -> Problem:
        """Give a problem the line and column of the deepest of its keys that the file has."""
        if problem.place:
            return problem
        marked = node = self.root
        for part in problem.path:
            if (member := self._child(node, str(part), ())) is None:
                break
            marked, node = member
        return problem._replace(place=marked.place(self.source))

    def error(self, problems: Iterable[Problem]) -> ConfigError:
        """One error, in file order, for `problems` and all that reading found."""
        # A value that could not be read will fail validation too, which would only repeat it.
        unread = {_holder(problem.path) for problem in self.problems}
        fresh = [self.locate(each) for each in problems if _holder(each.path) not in unread]
        return ConfigError.of(sorted([*self.problems, *fresh], key=_position))

    def _child(self, node: Node, part: str, path: KeyPath) -> Member | None:
        if node.is_mapping:
            members = self.members(node, path)
            return members.get(spelt_in(members, part))
        if (index := read_index(part, len(node.children))) is not None:
            return Member(node.children[index], node.children[index])
        return None

    def _scalar(self, node: Node, text: str, path: KeyPath) -> Any:
        if not node.is_plain:
            return text
        if text == "":
            if not (path and canonical(path[-1]) in _MAY_BE_BLANK):
                self._note("has no value; write one, or null, or remove it", node, path)
            return None
        value = read_number(text)
        if not isinstance(value, str):
            return value
        if complaint := invisible_character(text):
            self._note(complaint, node, path)
        return _WORDS.get(text.lower(), text)

    def _own_members(self, node: Node, path: KeyPath) -> dict[str, Member]:
        members: dict[str, Member] = {}
        for key, value in zip(node.children[::2], node.children[1::2], strict=True):
            if key.text is None:
                self._note("a key must be plain text, not a list or mapping", key, path)
                continue
            complaint = invisible_character(key.text)
            if key.text in members:
                line = members[key.text].key.event.start_mark.line + 1
                complaint = f"duplicate key, first given on line {line}; keep one"
            elif node.event.flow_style and value.is_plain and value.text == "":
                if re.fullmatch(r"[0-9]+([eE][-+]?[0-9]+)?", key.text):
                    complaint = _DECIMAL_COMMA
                elif ":" in key.text:
                    complaint = "put a space after the colon"
            if complaint:
                self._note(complaint, key, (*path, key.text))
            else:
                members[key.text] = Member(key, value)
        return members

    def _merged(self, node: Node, sources: Node, path: KeyPath) -> dict[str, Member]:
        if node in self._merging:
            raise self._fatal(_SELF_REFERENCE, node)
        if len(self._merging) > MAX_DEPTH:
            raise self._fatal(f"merged too deeply; the limit is {MAX_DEPTH} levels", node)
        self._merging.add(node)
        merged: dict[str, Member] = {}
        for source in reversed([sources] if sources.is_mapping else sources.children or [sources]):
            if source.is_mapping:
                members = self.members(source, path)
                self._spend(len(members), node)
                merged.update(members)
            else:
                self._note("<< takes a mapping or a list of them", source, (*path, "<<"))
        self._merging.remove(node)
        return merged

    def _check_commas(self, node: Node, path: KeyPath) -> None:
        """Refuse `[14,6, 3,5]`, whose tight commas must mean something else than its loose one."""
        if not node.event.flow_style:
            return
        tight, has_loose = None, False
        for left, right in pairwise(node.children):
            end, start = left.event.end_mark, right.event.start_mark
            if end.line != start.line or not (left.is_plain and right.is_plain):
                continue
            if start.column - end.column > 1:
                has_loose = True
            elif re.fullmatch(r"[-+]?[0-9]+,[0-9][^.]*", f"{left.text},{right.text}"):
                tight = tight or left
        if tight and has_loose:
            self._note(f"{_DECIMAL_COMMA}, or put a space after every comma", tight, path)

    def _spend(self, count: int, node: Node) -> None:
        self._budget -= count
        if self._budget < 0:
            raise self._fatal(f"aliases expand past the limit of {MAX_VALUES:,} values", node)

    def _note(self, message: str, node: Node, path: KeyPath) -> None:
        self.problems.append(Problem(message, path, node.place(self.source)))

    def _fatal(self, message: str, node: Node) -> ConfigError:
        return ConfigError.at(node.place(self.source), message)


def read_value(text: str, source: str) -> Any:
    """One value written as YAML, such as the right-hand side of a command-line override."""
    if not text.strip():
        raise ConfigError.at(source, "has no value; write one, or null")
    try:
        document = Document(text.encode(errors="surrogatepass"), source)
        value = document.read(document.root, ())
        if document.problems:
            raise document.error([])
    except ConfigError as error:
        raise ConfigError.of(each._replace(place=source) for each in error.problems) from None
    return value


def _holder(path: KeyPath) -> KeyPath:
    """The path without a final list index."""
    return path[:-1] if path and isinstance(path[-1], int) else path


def _position(problem: Problem) -> tuple[int, ...]:
    found = re.search(r":([0-9]+):([0-9]+)$", problem.place)
    return tuple(map(int, found.groups())) if found else ()
