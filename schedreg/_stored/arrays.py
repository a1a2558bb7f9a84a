"""Schedules that are only numbers: in text, in NumPy's files, or in memory."""

import io
import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple, cast

import numpy as np

from schedreg._config.roles import MAX_STEPS
from schedreg._numbers.floats import as_floats
from schedreg._numbers.kinds import FEWEST_STEPS, RULES, Kind, close, obeys_rule
from schedreg._presets import pick_entry
from schedreg._stored.disk import MAX_READ
from schedreg._stored.records import schedule_of
from schedreg._text.spelling import DECIMAL, canonical, why_no_number
from schedreg.errors import ConfigError, cause, shorten, suggest
from schedreg.maths import Array
from schedreg.schedule import Schedule, stored_timesteps

EXPLICIT_TYPES = {"beta": "explicit_betas", "sigma": "explicit_sigmas", "flow": "explicit_flow"}
NUMPY_MARKS = (b"\x93NUMPY", b"PK\3\4")
"""How an .npy and an .npz file begin."""

_COMPANIONS = ("timesteps", "weights", "probabilities", "record")
_NAMED_LINE = re.compile(r"(.+): \[([-+.,0-9eE ]*)\]")
_CONFIG_START = re.compile(rb"(?:#.*\n)*[a-z_]+:(?! \[)")  # the usual case, told at a glance
_COMMENT = re.compile(r"(?<!#)#(?:#*[ \t].*|\r?$)", re.M)  # not a spreadsheet's #N/A or ####
_LIST_START = re.compile(r"[\[(]?\s*[-+]?\.?[0-9]")
_NO_PART_OF_A_NUMBER = re.compile(r"[^-+.0-9eE,\s]")


class Numbers(NamedTuple):
    """Values whose kind, or even whose view, their source may not tell."""

    source: str
    values: Array
    kind: Kind | None = None
    timesteps: Array | None = None
    is_bare: bool = True
    """False if we wrote them, in which case they are a schedule's values."""

    def config(self, fallback: Kind | None = None) -> dict[str, Any]:
        """An explicit config. The kind is the only one that fits, or else `fallback`."""
        kinds = (
            [self.kind] if self.kind else [k for k in EXPLICIT_TYPES if self._fits(cast(Kind, k))]
        )
        if len(kinds) != 1 and fallback not in EXPLICIT_TYPES:
            if not kinds:
                rules = "; ".join(RULES[kind] for kind in EXPLICIT_TYPES)
                raise ConfigError.at(self.source, f"these numbers are no schedule ({rules})")
            choices = " or ".join(f"kind={kind}" for kind in kinds)
            raise ConfigError.at(
                self.source, f"the kind of these numbers is unclear; give {choices}"
            )
        name = EXPLICIT_TYPES[kinds[0] if len(kinds) == 1 else str(fallback)]
        listed = {} if self.timesteps is None else {"timesteps": self.timesteps.tolist()}
        return {"type": name, "values": self.values.tolist(), "decimals": None, **listed}

    def _fits(self, kind: Kind) -> bool:
        levels = self.values[:-1] if kind != "beta" and self.values[-1] == 0 else self.values
        if len(levels) < FEWEST_STEPS[kind] or (self.timesteps is not None and kind != "sigma"):
            return False
        return obeys_rule(close(levels, kind), kind)


def explicit_config(schedule: Schedule) -> dict[str, Any]:
    """A config that gives a stored schedule's numbers, whatever its formula gives today."""
    if schedule.kind == "training":  # its numbers are only samples of its formulas
        cast(Any, schedule)._planned()
        return schedule.config
    numbers = Numbers("", schedule.values, schedule.kind, stored_timesteps(schedule))
    return numbers.config() | {"decimals": schedule.decimals}


def read_kind(kind: Any) -> Kind | None:
    if kind is not None and canonical(kind) not in EXPLICIT_TYPES:
        raise ConfigError(f"is no kind of numbers; {suggest(str(kind), EXPLICIT_TYPES)}", "kind")
    return cast(Kind, kind and canonical(kind))


def as_numbers(data: Any, source: str) -> Numbers:
    """From a list, or an array or tensor of any float type on any device."""
    array = as_floats(data, source)
    has_booleans = isinstance(data, list | tuple) and bool in set(map(type, data))
    if array.ndim != 1 or not array.size or has_booleans:
        raise ConfigError.at(source, f"expected one flat list of numbers, got shape {array.shape}")
    if array.size > MAX_STEPS + 1:
        raise ConfigError.at(source, f"more than the limit of {MAX_STEPS:,} steps")
    return Numbers(source, array)


def holds_arrays(content: bytes, source: str) -> bool:
    return content.startswith(NUMPY_MARKS) or bool(
        content and read_arrays(content, source, "", None)
    )


def read_arrays(
    content: bytes, source: str, stem: str, name: str | None
) -> Mapping[str, Numbers | Schedule] | None:
    """The numbers of a file that holds nothing else, by name; None for any other file."""
    if content.startswith(NUMPY_MARKS[0]):
        return {stem: as_numbers(_read_npy(io.BytesIO(content), source), source)}
    if content.startswith(NUMPY_MARKS[1]):
        return _read_npz(content, source, name)
    if source.lower().endswith((".npy", ".npz")):
        raise ConfigError.at(source, "is not in NumPy's format; save it with np.save or np.savez")
    if _CONFIG_START.match(content):
        return None
    text = content.decode(json.detect_encoding(content), errors="replace").lstrip("\ufeff")
    return _read_named_lines(text, source) or _read_text(text, source, stem)


def _read_npy(stream: Any, source: str) -> Any:
    try:
        return np.lib.format.read_array(stream, allow_pickle=False)
    except Exception as error:  # a damaged header or archive fails in many ways
        raise ConfigError.at(source, f"cannot be read as plain numbers ({cause(error)})") from None


def _read_npz(content: bytes, source: str, name: str | None) -> dict[str, Numbers | Schedule]:
    import zlib
    from zipfile import BadZipFile, ZipFile

    try:
        archive = ZipFile(io.BytesIO(content))
        members = {each.filename.removesuffix(".npy"): each for each in archive.infolist()}
        if not all(each.filename.endswith(".npy") for each in members.values()):
            mend = "load a checkpoint in Python, and pass its array"
            raise ConfigError.at(source, f"is an archive of other things than arrays; {mend}")
        companions = {f"{each}.{column}" for each in members for column in _COMPANIONS}
        names = [each for each in members if each not in companions]
        if name is not None:
            swept = [each for each in names if each.startswith(f"{name}[")]
            names = swept or [pick_entry(names, name, source)]
        parts = {
            each: {
                column: members[key]
                for column, key in [("values", each), *((c, f"{each}.{c}") for c in _COMPANIONS)]
                if key in members
            }
            for each in names
        }
        if sum(part.file_size for own in parts.values() for part in own.values()) > MAX_READ:
            raise ConfigError.at(source, f"unpacks to more than the limit of {MAX_READ >> 20} MB")
        return {each: _read_entry(archive, own, f"{source}:{each}") for each, own in parts.items()}
    except ConfigError:
        raise
    except (BadZipFile, RuntimeError, TypeError, ValueError, EOFError, zlib.error) as error:
        raise ConfigError.at(source, f"is a damaged archive ({cause(error)})") from None


def _read_entry(archive: Any, parts: dict[str, Any], source: str) -> Numbers | Schedule:
    arrays = {column: _read_npy(archive.open(part), source) for column, part in parts.items()}
    if "record" in arrays:  # a training schedule, whose other fields are JSON
        record = dict(json.loads(str(arrays.pop("record"))))
        for column, array in arrays.items():
            record[column] = [None if each == np.inf else each for each in array.tolist()]
        return schedule_of(record)
    kind = parts["values"].comment.decode(errors="replace")  # as `schedreg build` notes it
    timesteps = as_numbers(arrays["timesteps"], source).values if "timesteps" in arrays else None
    return as_numbers(arrays["values"], source)._replace(
        kind=kind if kind in EXPLICIT_TYPES else None,
        timesteps=timesteps,
        is_bare=kind not in EXPLICIT_TYPES and timesteps is None,
    )


def _read_named_lines(text: str, source: str) -> dict[str, Numbers] | None:
    """The text output of several schedules: `name: [...]` on each line."""
    found = {}
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip() or line.startswith("#"):
            continue
        if not (match := _NAMED_LINE.fullmatch(line.strip())):
            return None
        if match[1] in found:
            raise ConfigError.at(f"{source}:{number}", f"{shorten(match[1])} is given twice")
        found[match[1]] = match[2], number
    return {
        name: _parse(listed, source, number)._replace(is_bare=False, source=f"{source}:{name}")
        for name, (listed, number) in found.items()
    }


def _read_text(text: str, source: str, stem: str) -> dict[str, Numbers] | None:
    body = _COMMENT.sub("", text) if "#" in text else text
    body = re.sub(r'"([-+.0-9eE]+)"', r"\1", body) if '"' in body else body
    listed = body.strip()
    if ":" in listed or listed.startswith("- "):  # YAML
        return None
    if not (_LIST_START.match(listed) or source.lower().endswith((".txt", ".csv"))):
        return None
    first_line = body.count("\n", 0, len(body) - len(body.lstrip())) + 1
    if listed[:1] + listed[-1:] in ("[]", "()"):
        listed = listed[1:-1]
    elif "\n" in listed and re.search(r"[0-9][ \t,]+[-+.0-9][^\s,]*[ \t\r]*\n", listed):
        mend = "keep one number a line, and write a decimal point, not a decimal comma"
        raise ConfigError.at(source, f"has several columns; {mend}")
    return {stem: _parse(listed, source, first_line)}


def _parse(listed: str, source: str, first_line: int) -> Numbers:
    if re.search(r"(?<![.0-9])[0-9]+,[0-9]", listed) and re.search(r"[0-9],?\s+[-+.0-9]", listed):
        mend = "write a decimal point, not a decimal comma, or put a space after every comma"
        raise ConfigError.at(source, f"its commas can be read in two ways; {mend}")
    if gap := re.search(r",\s*,", listed):
        line = first_line + listed.count("\n", 0, gap.start())
        raise ConfigError.at(f"{source}:{line}", "a number is missing between two commas")
    words = listed.replace(",", " ").split()
    try:
        if not _NO_PART_OF_A_NUMBER.search(listed):
            return as_numbers(np.array(words, dtype=np.float64), source)
    except ConfigError:
        raise
    except ValueError:
        pass
    word = next((each for each in words if not DECIMAL.fullmatch(each)), words[0])
    line = first_line + listed.count("\n", 0, listed.find(word))
    hint = why_no_number(word) or "keep only numbers, apart by commas, spaces or lines"
    raise ConfigError.at(f"{source}:{line}", f"{shorten(word)!r} is not a number; {hint}")
