"""Schedules that are only numbers: in text, in NumPy's files, or in memory."""

import io
import json
import re
from typing import Any, NamedTuple, cast

import numpy as np

from schedreg._config.roles import MAX_STEPS
from schedreg._files.disk import MAX_READ
from schedreg._numbers.kinds import FEWEST_STEPS, KINDS, RULES, Kind, close, obeys_rule
from schedreg._presets import pick_entry
from schedreg._text.spelling import DECIMAL, canonical, why_no_number
from schedreg.errors import ConfigError, cause, shorten, suggest
from schedreg.maths import Array
from schedreg.schedule import Schedule, stored_timesteps

EXPLICIT_TYPES = {"beta": "explicit_betas", "sigma": "explicit_sigmas", "flow": "explicit_flow"}
NUMPY_MARKS = (b"\x93NUMPY", b"PK\3\4")
"""How an .npy and an .npz file begin."""

_NAMED_LINE = re.compile(r"(.+): \[([-+.,0-9eE ]*)\]")
_CONFIG_START = re.compile(rb"(?:#.*\n)*[a-z_]+:(?! \[)")  # the usual case, told at a glance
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
    numbers = Numbers("", schedule.values, schedule.kind, stored_timesteps(schedule))
    return numbers.config() | {"decimals": schedule.decimals}


def read_kind(kind: Any) -> Kind | None:
    if kind is not None and canonical(kind) not in EXPLICIT_TYPES:
        raise ConfigError(f"is no kind of numbers; {suggest(str(kind), EXPLICIT_TYPES)}", "kind")
    return cast(Kind, kind and canonical(kind))


def as_numbers(data: Any, source: str) -> Numbers:
    """From a list, or an array or tensor of any float type on any device."""
    if hasattr(data, "detach"):
        data = data.detach().cpu().double().numpy()
    try:
        array = np.asarray(data)
    except ValueError:
        array = np.array(None)
    has_booleans = isinstance(data, list | tuple) and bool in set(map(type, data))
    if array.ndim != 1 or array.dtype.kind not in "fiu" or not array.size or has_booleans:
        found = f"{array.dtype} data of shape {array.shape}"
        raise ConfigError.at(source, f"expected one flat list of numbers, got {found}")
    if array.size > MAX_STEPS + 1:
        raise ConfigError.at(source, f"more than the limit of {MAX_STEPS:,} steps")
    return Numbers(source, array.astype(np.float64))


def holds_arrays(content: bytes, source: str) -> bool:
    return content.startswith(NUMPY_MARKS) or bool(
        content and read_arrays(content, source, "", None)
    )


def read_arrays(
    content: bytes, source: str, stem: str, name: str | None
) -> dict[str, Numbers] | None:
    """The numbers of a file that holds nothing else, by name; None for any other file."""
    if content.startswith(NUMPY_MARKS[0]):
        return {stem: _read_npy(io.BytesIO(content), source)}
    if content.startswith(NUMPY_MARKS[1]):
        return _read_npz(content, source, name)
    if source.lower().endswith((".npy", ".npz")):
        raise ConfigError.at(source, "is not in NumPy's format; save it with np.save or np.savez")
    if _CONFIG_START.match(content):
        return None
    text = content.decode(json.detect_encoding(content), errors="replace").lstrip("\ufeff")
    return _read_named_lines(text, source) or _read_text(text, source, stem)


def _read_npy(stream: Any, source: str) -> Numbers:
    try:
        array = np.lib.format.read_array(stream, allow_pickle=False)
    except Exception as error:  # a damaged header or archive fails in many ways
        raise ConfigError.at(source, f"cannot be read as plain numbers ({cause(error)})") from None
    return as_numbers(array, source)


def _read_npz(content: bytes, source: str, name: str | None) -> dict[str, Numbers]:
    from zipfile import BadZipFile, ZipFile

    try:
        archive = ZipFile(io.BytesIO(content))
        members = {each.filename.removesuffix(".npy"): each for each in archive.infolist()}
        if not all(each.filename.endswith(".npy") for each in members.values()):
            mend = "load a checkpoint in Python, and pass its array"
            raise ConfigError.at(source, f"is an archive of other things than arrays; {mend}")
        companions = {f"{each}.timesteps" for each in members}
        names = [each for each in members if each not in companions]
        if name is not None:
            names = [n for n in names if n.startswith(f"{name}[")] or [
                pick_entry(names, name, source)
            ]
        wanted = [key for n in names for key in (n, f"{n}.timesteps") if key in members]
        if sum(members[key].file_size for key in wanted) > MAX_READ:
            raise ConfigError.at(source, f"unpacks to more than the limit of {MAX_READ >> 20} MB")
        arrays = {key: _read_npy(archive.open(members[key]), f"{source}:{key}") for key in wanted}
    except (BadZipFile, NotImplementedError, RuntimeError) as error:
        raise ConfigError.at(source, f"is a damaged archive ({error})") from None
    found = {}
    for each in names:
        kind = members[each].comment.decode(errors="replace")  # as `schedreg build` notes it
        timesteps = arrays.get(f"{each}.timesteps")
        found[each] = arrays[each]._replace(
            kind=kind if kind in KINDS else None,
            timesteps=timesteps and timesteps.values,
            is_bare=kind not in KINDS and timesteps is None,
        )
    return found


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
    body = re.sub(r"#.*", "", text) if "#" in text else text
    listed = body.strip()
    if ":" in listed or listed.startswith("- "):  # YAML
        return None
    if not (_LIST_START.match(listed) or source.lower().endswith((".txt", ".csv"))):
        return None
    first_line = body.count("\n", 0, len(body) - len(body.lstrip())) + 1
    if listed[:1] + listed[-1:] in ("[]", "()"):
        listed = listed[1:-1]
    elif "\n" in listed and re.search(r"[0-9][ \t,]+[-+.0-9]\S*(?<!,)[ \t\r]*\n", listed):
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
