"""Reading text that holds only numbers: a bare list, our named lines, or our CSV."""

import csv
import io
import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from schedreg._kinds import LISTABLE_KINDS
from schedreg._kinds.kind import Kind
from schedreg._numbers.columns import TIMESTEPS, Column
from schedreg._numbers.floats import quietly
from schedreg._text.spelling import DECIMAL, why_no_number
from schedreg.errors import ConfigError, shorten
from schedreg.maths import Array

TRAINING_REMARK = "is a training schedule: these levels only stand for it"
"""Follows `# NAME ` in the text output."""

_UNCLEAR_COMMAS = (
    "its commas can be read in two ways; "
    "write a decimal point, not a decimal comma, or put a space after every comma"
)
_DERIVED_HEADINGS = ("name", "index", "value", "sigma", "alpha_cumprod", "log_snr")
_SPREADSHEET_PRECISION = 1e-4  # relative; a spreadsheet saves only the digits that it shows

_CONFIG_START = re.compile(rb"(?:#.*\n)*[a-z_]+:(?! \[)")  # the usual case, told at a glance
_CSV_START = re.compile(r'\s*"?name[" ]*([,;\t])[" ]*index[" ]*\1[" ]*value\b', re.I)
_LIST_START = re.compile(r"[\[(]?\s*[-+]?\.?[0-9]")
_NAMED_LINE = re.compile(r"(.+): \[([-+.,0-9eE ]*)\]")
_COMMENT = re.compile(r"(?<!#)#(?:#*[ \t].*|$)", re.M)  # not a spreadsheet's #N/A or ####
_PRINTED_ARRAY = re.compile(r"[\w.]*(?:tensor|array)\((\[[^]]*\])(?:,\s*\w+=[^]]*)?\)", re.I)
_FORMULA_GUARD = re.compile(r"^'(?=\s*[=+\-@]|[\t\r])")  # the CSV writer puts it before a name
_TWO_ON_A_LINE = re.compile(r"[0-9][ \t,]+[-+.0-9][^\s,]*[ \t]*\n")
_LONE_COMMA = re.compile(r"[-+]?[0-9]+,[0-9]+(?:[eE][-+]?[0-9]+)?")
_TIGHT_COMMA = re.compile(r"(?<![.0-9])[0-9]+,[0-9]")
_LOOSE_SEPARATOR = re.compile(r"[0-9],?\s+[-+.0-9]")


class NumberList(NamedTuple):
    values: Array
    kind: Kind | None = None
    columns: Mapping[str, Column] = {}
    is_bare: bool = False


def read_number_text(content: bytes, source: str, stem: str) -> dict[str, NumberList] | None:
    """The lists in a text by name, where `stem` names a lone one; None for any other file."""
    if _CONFIG_START.match(content):
        return None
    decoded = content.decode(json.detect_encoding(content), errors="replace").lstrip("\ufeff")
    text = decoded.replace("\r\n", "\n").replace("\r", "\n")
    if start := _CSV_START.match(text):
        return _read_csv(text, start[1], source)
    return _read_named_lines(text, source) or _read_list(text, source, stem)


def _read_named_lines(text: str, source: str) -> dict[str, NumberList] | None:
    """The text output of several schedules: `name: [...]` on each line."""
    if source.lower().endswith((".yaml", ".yml", ".json")):  # where `betas: [...]` is a setting
        return None
    lines, found = text.split("\n"), {}
    named = {at: line.strip() for at, line in enumerate(lines) if line.strip()[:1] not in ("", "#")}
    matches = {at: match for at, line in named.items() if (match := _NAMED_LINE.fullmatch(line))}
    if len(matches) < len(named):
        return None
    for at, match in matches.items():
        if match[1] in found:
            raise ConfigError.at(f"{source}:{at + 1}", f"{shorten(match[1])} is given twice")
        found[match[1]] = NumberList(_parse(match[2], source, at + 1), _told_kind(lines[at - 1]))
    return found


def _told_kind(comments: str) -> Kind | None:
    return "training" if TRAINING_REMARK in comments else None


def _read_list(text: str, source: str, stem: str) -> dict[str, NumberList] | None:
    body = re.sub(r'"([-+.0-9eE]+)"', r"\1", _COMMENT.sub("", text))
    listed = body.strip()
    first_line = 1 + body.count("\n", 0, len(body) - len(body.lstrip()))
    if printed := _PRINTED_ARRAY.fullmatch(listed):
        listed = printed[1]
    if ":" in listed or listed.startswith("- "):  # YAML
        return None
    if not (_LIST_START.match(listed) or source.lower().endswith((".txt", ".csv"))):
        return None
    has_brackets = listed[:1] + listed[-1:] in ("[]", "()")
    if not has_brackets and _TWO_ON_A_LINE.search(listed):
        hint = "keep one number a line, and write a decimal point, not a decimal comma"
        raise ConfigError.at(source, f"has several columns; {hint}")
    if _LONE_COMMA.fullmatch(listed):
        raise ConfigError.at(source, _UNCLEAR_COMMAS)
    values = _parse(listed[1:-1] if has_brackets else listed, source, first_line)
    return {stem: NumberList(values, _told_kind(text), is_bare=True)}


def _parse(listed: str, source: str, first_line: int) -> Array:
    def mistake(position: int, message: str) -> ConfigError:
        line = first_line + listed.count("\n", 0, position)
        return ConfigError.at(f"{source}:{line}", message)

    words = listed.replace(",", " ").split()
    if not words:
        raise ConfigError.at(source, "is empty; write the schedule's numbers in it")
    if _TIGHT_COMMA.search(listed) and _LOOSE_SEPARATOR.search(listed):
        raise ConfigError.at(source, _UNCLEAR_COMMAS)
    if gap := re.match(r"\s*,", listed):
        raise mistake(gap.end(), "a number is missing before the first comma")
    if gap := re.search(r",\s*,", listed):
        raise mistake(gap.start(), "a number is missing between two commas")
    if not re.search(r"[^-+.0-9eE,\s]", listed):  # NumPy would also take nan, 1_0 and other digits
        with suppress(ValueError):
            return np.array(words, dtype=np.float64)
    stray = next(word for word in words if "_" in word or not DECIMAL.fullmatch(word))
    hint = why_no_number(stray) or "keep only numbers, apart by commas, spaces or lines"
    raise mistake(listed.find(stray), f"{shorten(stray)!r} is not a number; {hint}")


def _read_csv(text: str, delimiter: str, source: str) -> dict[str, NumberList]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter)
    rows = (row for row in reader if any(map(str.strip, row)))
    tables: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    try:
        headings = [heading.strip().lower() for heading in next(rows)]
        for row in rows:
            if len(row) != len(headings):
                raise ValueError(f"a row has {len(row)} cells under {len(headings)} headings")
            table = tables[_FORMULA_GUARD.sub("", row[0])]
            for heading, cell in zip(headings, row, strict=True):
                table[heading].append(cell.strip())
            if (due := len(table["index"]) - 1) != float(row[1]):  # lost, sorted or renamed rows
                raise ValueError(f"line {reader.line_num} has the index {row[1]}, not {due}")
        if not tables:
            raise ValueError("it is empty but for its headings")
        return {name: _read_table(table) for name, table in tables.items()}
    except (csv.Error, ValueError, OverflowError) as error:
        hint = "write it again with `schedreg build`, or keep only the values, one a line"
        raise ConfigError.at(source, f"cannot be read ({shorten(str(error))}); {hint}") from None


def _read_table(table: Mapping[str, Sequence[str]]) -> NumberList:
    """One schedule, from its cells by their heading."""
    values = np.array(table["value"], dtype=np.float64)
    filled = {heading: cells for heading, cells in table.items() if any(cells)}
    if "weight" in filled:
        return NumberList(values, "training")
    columns: dict[str, Column] = {}
    for heading in (each for each in filled if each not in _DERIVED_HEADINGS):
        cells = filled[heading] if filled[heading][-1] else filled[heading][:-1]  # at the final 0
        is_whole = all(cell.lstrip("-").isdigit() for cell in cells)
        column = np.array(cells, dtype=np.int64 if is_whole else np.float64)
        name, dot, _ = heading.partition(".")  # name.0, name.1 and so on are one column
        if dot:
            column = np.column_stack([columns[name], column] if name in columns else [column])
        columns[TIMESTEPS if name == "timestep" else name] = column
    kind = _kind_with(values, np.array(filled["sigma"], np.float64)) if "sigma" in filled else None
    return NumberList(values, kind, columns)


@quietly
def _kind_with(values: Array, sigmas: Array) -> Kind:
    """The kind under which these values have those sigmas."""
    for kind in (each for each in LISTABLE_KINDS.values() if len(values) >= each.fewest_steps):
        with suppress(ConfigError):  # as betas, they may have no sigmas
            if np.allclose(sigmas, kind.sigmas(values, {}), _SPREADSHEET_PRECISION, atol=0):
                return kind.name
    raise ValueError("`value` and `sigma` disagree")
