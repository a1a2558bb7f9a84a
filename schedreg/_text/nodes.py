"""YAML text as a tree of nodes that remember their place.

The tree is built from libyaml's events, so no tag or resolver of PyYAML's ever runs, and the
limits hold before any deep or large structure exists.
"""

import json
import re
from dataclasses import dataclass
from typing import Any

import yaml

from schedreg._text.spelling import invisible_character
from schedreg.errors import ConfigError

MAX_BYTES = 8 * 2**20
MAX_VALUES = 150_000
MAX_DEPTH = 100
TOO_DEEP = f"nested too deeply; the limit is {MAX_DEPTH} levels"

# JSON escapes an emoji as two halves, which YAML refuses.
_SURROGATES = re.compile(rb"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}")
_TOML_START = re.compile(rb"(?:[ \t\r]*(?:[#\[].*)?\n)*[ \t]*[\w.-]+ *=.*\n")
_JSON_START = re.compile(rb'\s*(?:\{\s*"|(?:\{\s*)?/[/*])')
_STRING_OR_COMMENT = re.compile(rb'"(?:[^"\\\n]|\\.)*"?|#.*|(?<![^\s,{"\d])/[/*]')
_HINTS = {
    r" *\t": "indent with spaces, not a tab",
    r"\s*```": "delete the Markdown fence",
    r"\s*(//|/\*)": "a comment starts with #",
    r"\s*[\w-]+:[^\s:]": "put a space after the colon",
}


@dataclass(slots=True, eq=False)
class Node:
    event: Any
    """The parser's event, with the text, style, tag and marks."""
    text: str | None
    """A scalar's text; None for a list or mapping."""
    children: list["Node"]
    """A list's items, or a mapping's keys and values in turn. An alias is its anchor's node."""

    @property
    def is_mapping(self) -> bool:
        return type(self.event) is yaml.MappingStartEvent

    @property
    def is_plain(self) -> bool:
        """Whether it is a scalar without quotes."""
        return self.text is not None and not self.event.style

    def holds_anchor(self) -> bool:
        return bool(self.event.anchor) or any(child.holds_anchor() for child in self.children)

    def place(self, source: str) -> str:
        return _place(source, self.event.start_mark)


def compose(content: bytes, source: str) -> tuple[Node, int]:
    """The one document in `content`, and its count of nodes. `source` names it in messages."""
    if len(content) > MAX_BYTES:
        raise ConfigError.at(source, f"larger than the limit of {MAX_BYTES >> 20} MB for a config")
    _refuse_other_formats(content, source)
    parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # libyaml is optional in PyYAML
    try:
        documents, count = _compose(parser(_SURROGATES.sub(_as_yaml_escape, content)), source)
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        message = f"not UTF-8 text ({error.reason}); save the file as UTF-8"
        raise ConfigError.at(f"{source}:{line}", message) from None
    except yaml.MarkedYAMLError as error:
        place = _place(source, error.problem_mark)
        raise ConfigError.at(place, _syntax_message(error, content)) from None
    if not documents or documents[0].text == "":
        raise ConfigError.at(source, "holds no config; write at least `type` and `steps`")
    return documents[0], count


def _refuse_other_formats(content: bytes, source: str) -> None:
    """As YAML, these would fail far from their cause, or be misread."""
    if _TOML_START.match(content):
        hint = "write `key: value`; for a trainer's settings, see the table in docs/training.md"
        raise ConfigError.at(source, f"is TOML, and only YAML and JSON are read; {hint}")
    if b"/" in content and _JSON_START.match(content):
        for found in _STRING_OR_COMMENT.finditer(content):
            if found[0].startswith(b"/"):
                line = content.count(b"\n", 0, found.start()) + 1
                message = "JSON has no comments; delete this one. In YAML, a comment starts with #"
                raise ConfigError.at(f"{source}:{line}", message)


def _compose(parser: Any, source: str) -> tuple[list[Node], int]:
    documents: list[Node] = []
    siblings, outer = documents, []
    anchors: dict[str, Node] = {}
    count = 0
    for event in iter(parser.get_event, None):
        kind, problem = type(event), None
        if kind is yaml.ScalarEvent or isinstance(event, yaml.CollectionStartEvent):
            node = Node(event, event.value if kind is yaml.ScalarEvent else None, [])
            siblings.append(node)
            if event.anchor:
                anchors[event.anchor] = node
            if kind is not yaml.ScalarEvent:
                outer.append(siblings)
                siblings = node.children
                if len(outer) > MAX_DEPTH:
                    problem = TOO_DEEP
        elif isinstance(event, yaml.CollectionEndEvent):
            siblings = outer.pop()
            continue
        elif kind is yaml.AliasEvent and event.anchor in anchors:
            siblings.append(anchors[event.anchor])
        elif kind is yaml.AliasEvent:
            problem = f"no anchor &{event.anchor} comes before this alias"
        elif kind is yaml.DocumentStartEvent and documents:
            problem = "a second document starts here; keep one document per file, and delete `---`"
        count += 1
        if count > MAX_VALUES:
            problem = f"more than the limit of {MAX_VALUES:,} keys and values"
        if problem:
            raise ConfigError.at(_place(source, event.start_mark), problem)
    return documents, count


def _as_yaml_escape(surrogates: re.Match[bytes]) -> bytes:
    return b"\\U%08x" % ord(json.loads(b'"%b"' % surrogates[0]))


def _syntax_message(error: yaml.MarkedYAMLError, content: bytes) -> str:
    if "nesting depth" in str(error.problem):  # libyaml looks ahead, so it can get there first
        return TOO_DEEP
    message = f"not valid YAML: {error.problem}"
    if error.context_mark:
        message += f", {error.context} on line {error.context_mark.line + 1}"
    # The cause is often invisible, and on the line before the one that the parser stops at.
    last = error.problem_mark.line if error.problem_mark else 0
    lines = content.decode("utf-8-sig", "replace").splitlines()[max(last - 1, 0) : last + 1]
    hints = [invisible_character(line) for line in lines]
    hints += [hint for start, hint in _HINTS.items() for line in lines if re.match(start, line)]
    return "; ".join([message, *filter(None, hints)][:2])


def _place(source: str, mark: Any) -> str:
    return f"{source}:{mark.line + 1}:{mark.column + 1}" if source else ""
