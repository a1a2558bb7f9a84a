"""Schedules that are only numbers: in text, in NumPy's files, or in memory."""

import io
import json
from collections.abc import Mapping
from typing import IO, TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from schedreg._config.roles import MAX_STEPS
from schedreg._kinds import KINDS, LISTABLE_KINDS
from schedreg._kinds.kind import Kind, ScheduleKind
from schedreg._numbers.columns import STEP_WEIGHTS, TIMESTEPS, Column
from schedreg._numbers.floats import as_floats
from schedreg._stored.disk import MAX_READ
from schedreg._stored.number_text import TRAINING_REMARK, read_number_text
from schedreg._stored.records import json_rows, schedule_of
from schedreg._text.addresses import pick_entry
from schedreg._text.spelling import canonical
from schedreg.errors import ConfigError, cause, suggest
from schedreg.maths import Array
from schedreg.schedule import Schedule

if TYPE_CHECKING:
    from zipfile import ZipFile, ZipInfo

    from schedreg.training.noise import Training

NUMPY_MARKS = (b"\x93NUMPY", b"PK\3\4")
"""How an .npy and an .npz file begin."""

COLUMN_MARK = "column"
"""The comment of an NPZ member that is a column. That of the values names their kind."""

_UNMARKED_COMPANIONS = ("timesteps", "weights", "probabilities", "record")
_USUAL_FIRST_BETA, _USUAL_MEDIAN_BETA = 0.001, 0.1  # at the most
_LOWEST_TOP_TIMESTEP, _LOWEST_LAST_TIME = 100, 0.5


class Numbers(NamedTuple):
    """Values whose kind, or even whose view, their source may not tell."""

    source: str
    values: Array
    kind: Kind | None = None
    columns: Mapping[str, Column] = {}
    is_bare: bool = True
    """False if we wrote them, in which case they are a schedule's values."""

    def config(self, fallback: Kind | None = None) -> dict[str, Any]:
        """An explicit config. The kind is the only one that fits, or else `fallback`."""
        config = {
            "type": self._kind(fallback).explicit_type,
            "values": self.values.tolist(),
            "decimals": None,
        }
        others = {name: column.tolist() for name, column in self.columns.items()}
        keyed = {name: others.pop(name) for name in (TIMESTEPS, STEP_WEIGHTS) if name in others}
        return {**config, **keyed, **({"columns": others} if others else {})}

    def _kind(self, fallback: Kind | None) -> ScheduleKind:
        if self.kind and self.kind not in LISTABLE_KINDS:
            hint = "write it as JSON or NPZ, which keep all of it"
            raise ConfigError.at(self.source, f"{TRAINING_REMARK}; {hint}")
        if self.kind:
            return KINDS[self.kind]
        fitting = [kind for kind in LISTABLE_KINDS.values() if self._fits(kind)]
        doubt = self._doubt(fitting[0]) if len(fitting) == 1 else None
        if len(fitting) == 1 and not doubt:
            return fitting[0]
        if fallback in LISTABLE_KINDS:
            return KINDS[str(fallback)]
        if not fitting:
            rules = "; ".join(kind.rule for kind in LISTABLE_KINDS.values())
            raise ConfigError.at(self.source, f"these numbers are no schedule ({rules})")
        choices = " or ".join(f"kind={kind.name}" for kind in fitting)
        message = f"the kind of these numbers is unclear; give {choices}{doubt or ''}"
        raise ConfigError.at(self.source, message)

    def _fits(self, kind: ScheduleKind) -> bool:
        levels = kind.levels_of(self.values) if self.values[-1] == 0 else self.values
        if TIMESTEPS in self.columns and not kind.has_timesteps:
            return False
        return len(levels) >= kind.fewest_steps and kind.obeys_rule(kind.close(levels))

    def _doubt(self, kind: ScheduleKind) -> str | None:
        """What else bare numbers that obey only this kind's rule are often meant as."""
        values = self.values
        if not self.is_bare:
            return None
        is_large = values[0] > _USUAL_FIRST_BETA and values[len(values) // 2] > _USUAL_MEDIAN_BETA
        rises_high = values[-1] > _LOWEST_LAST_TIME and (np.diff(values) > 0).all()
        if kind.is_model and is_large and rises_high:
            return ". If they are flow times that rise to the data, list 1 minus each from 1 down"
        is_whole = bool((values == values.round()).all())
        if kind.has_timesteps and is_whole and values[0] >= _LOWEST_TOP_TIMESTEP:
            return ". If they are timesteps, use explicit_sigmas with at_timesteps and a model"
        return None


def explicit_config(schedule: Schedule) -> dict[str, Any]:
    """A config that gives a stored schedule's numbers, whatever its formula gives today."""
    if schedule.kind not in LISTABLE_KINDS:  # its numbers are only samples of its formulas
        cast("Training", schedule).at([])  # which refuses if those have changed
        return schedule.config
    numbers = Numbers("", schedule.values, schedule.kind, schedule.columns)
    return numbers.config() | {"decimals": schedule.decimals}


def read_kind(kind: object) -> Kind | None:
    if kind is None:
        return None
    if canonical(kind) not in LISTABLE_KINDS:
        raise ConfigError(f"is no kind of numbers; {suggest(str(kind), LISTABLE_KINDS)}", "kind")
    return KINDS[canonical(kind)].name


def as_numbers(data: object, source: str) -> Numbers:
    """From a list, or an array or tensor of any float type on any device."""
    array = as_floats(data, source)
    has_booleans = isinstance(data, list | tuple) and bool in set(map(type, data))
    if array.ndim != 1 or not array.size or has_booleans:
        raise ConfigError.at(source, f"expected one flat list of numbers, got shape {array.shape}")
    if array.size > MAX_STEPS + 1:
        raise ConfigError.at(source, f"more than the limit of {MAX_STEPS:,} steps")
    return Numbers(source, array)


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
    if not (lists := read_number_text(content, source, stem)):
        return None
    found = {}
    for own_name, (values, kind, columns, is_bare) in lists.items():
        place = source if is_bare else f"{source}:{own_name}"
        found[own_name] = Numbers(place, as_numbers(values, place).values, kind, columns, is_bare)
    return found


def _read_npy(stream: IO[bytes], source: str) -> Column:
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
            hint = "load a checkpoint in Python, and pass its array"
            raise ConfigError.at(source, f"is an archive of other things than arrays; {hint}")
        parts = _by_schedule(members)
        if name is not None:
            swept = [each for each in parts if each.startswith(f"{name}[")]
            parts = {each: parts[each] for each in swept or [pick_entry(list(parts), name, source)]}
        if sum(part.file_size for own in parts.values() for part in own.values()) > MAX_READ:
            raise ConfigError.at(source, f"unpacks to more than the limit of {MAX_READ >> 20} MB")
        return {each: _read_entry(archive, own, f"{source}:{each}") for each, own in parts.items()}
    except ConfigError:
        raise
    except (BadZipFile, RuntimeError, TypeError, ValueError, EOFError, zlib.error) as error:
        raise ConfigError.at(source, f"is a damaged archive ({cause(error)})") from None


def _by_schedule(members: Mapping[str, "ZipInfo"]) -> dict[str, dict[str, "ZipInfo"]]:
    """The member NAME holds a schedule's values, and NAME.COLUMN one of its columns."""
    parts: dict[str, dict[str, ZipInfo]] = {}
    for key, member in members.items():
        name, _, column = key.rpartition(".")
        is_column = member.comment == COLUMN_MARK.encode() or column in _UNMARKED_COMPANIONS
        if not (is_column and name in members):
            name, column = key, "values"
        parts.setdefault(name, {})[column] = member
    return parts


def _read_entry(archive: "ZipFile", parts: dict[str, "ZipInfo"], source: str) -> Numbers | Schedule:
    arrays = {column: _read_npy(archive.open(part), source) for column, part in parts.items()}
    if "record" in arrays:  # a training schedule, whose other fields are JSON
        record = dict(json.loads(str(arrays.pop("record"))))
        return schedule_of(record | {name: json_rows(rows) for name, rows in arrays.items()})
    numbers = as_numbers(arrays.pop("values"), source)
    if kind := LISTABLE_KINDS.get(parts["values"].comment.decode(errors="replace")):
        return numbers._replace(kind=kind.name, columns=arrays, is_bare=False)
    if TIMESTEPS in arrays:
        return numbers._replace(columns={TIMESTEPS: arrays[TIMESTEPS]}, is_bare=False)
    return numbers
