"""Schedules as text, a table, CSV, JSON or NumPy arrays."""

import io
import json
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import zip_longest

import numpy as np

from schedreg._kinds import KINDS
from schedreg._kinds.kind import ScheduleKind
from schedreg._numbers.columns import TIMESTEPS, Column
from schedreg._stored.arrays import COLUMN_MARK
from schedreg._stored.number_text import TRAINING_REMARK
from schedreg._stored.records import json_lines, record_of
from schedreg.cli.terminal import say
from schedreg.errors import ConfigError, listing, printable, warn
from schedreg.maths import Array
from schedreg.schedule import Schedule, listed_columns, refuse_step_weights, traits_of

Schedules = Mapping[str, Schedule]

_HEADINGS = {
    "values": "value",
    "sigmas": "sigma",
    "alphas_cumprod": "alpha_cumprod",
    "log_snr": "log_snr",
    TIMESTEPS: "timestep",
    "weights": "weight",
    "probabilities": "probability",
}
_ROWS = 4096
_LONGEST_NPZ_NAME = 2**16 - 1 - len(".npy")


def as_text(schedules: Schedules) -> Iterator[bytes]:
    for schedule in schedules.values():
        refuse_step_weights(schedule, "text output, unlike JSON, NPZ or CSV,")
    if left_out := {name: None for each in schedules.values() for name in listed_columns(each)}:
        say(f"note: text holds only values; to keep {listing(left_out)}, write JSON or NPZ")
    for name, schedule in schedules.items():
        if not KINDS[schedule.kind].has_steps:
            yield _encode(f"# {' '.join(name.split())} {TRAINING_REMARK}\n")
        yield _encode(f"{name}: [" if len(schedules) > 1 else "[")
        for block in _blocks(schedule):
            yield _encode(", " * bool(block.start) + ", ".join(_plain(schedule.values[block])))
        yield b"]\n"


def as_table(schedules: Schedules) -> Iterator[bytes]:
    for position, (name, schedule) in enumerate(schedules.items()):
        yield b"\n" * bool(position)
        yield from map(_encode, _table(name, schedule))


def as_csv(schedules: Schedules) -> Iterator[bytes]:
    named = [name for each in schedules.values() for name in KINDS[each.kind].views]
    usual = [_HEADINGS[name] for name in _HEADINGS if name == TIMESTEPS or name in named]
    others = (heading for each in schedules.values() for heading in _headed(each.columns))
    headings = list(dict.fromkeys([*usual, *others]))
    yield _encode(",".join(("name", "index", *headings)) + "\n")
    for name, schedule in schedules.items():
        views, start = _views(schedule), _csv_text(name)
        for block in _blocks(schedule):
            cells = [map(repr, views[h][block].tolist()) if h in views else () for h in headings]
            rows = enumerate(zip_longest(*cells, fillvalue=""), block.start)
            yield _encode("".join(f"{start},{index},{','.join(row)}\n" for index, row in rows))


def as_json(schedules: Schedules) -> Iterator[bytes]:
    yield _encode(json_lines({name: record_of(each) for name, each in schedules.items()}) + "\n")


def as_npz(schedules: Schedules) -> Iterator[bytes]:
    from zipfile import ZipFile, ZipInfo

    # Not np.savez, which would take a schedule named `file` for its own argument.
    content = io.BytesIO()
    with ZipFile(content, "w") as archive:
        for name, array, comment in _arrays(schedules):
            if len(_encode(name)) > _LONGEST_NPZ_NAME or "\0" in name:
                raise ConfigError("an NPZ file cannot hold this name; shorten or change it", name)
            entry = ZipInfo(f"{printable(name)}.npy")
            entry.comment = comment.encode()  # NumPy ignores it, and we read it back
            with archive.open(entry, "w", force_zip64=True) as member:
                np.save(member, array)
    yield content.getvalue()


WRITERS: dict[str, Callable[[Schedules], Iterator[bytes]]] = {
    "text": as_text,
    "table": as_table,
    "csv": as_csv,
    "json": as_json,
    "npz": as_npz,
}


def _blocks(schedule: Schedule) -> list[slice]:
    """Text takes many times the memory of its numbers, so it is made a block at a time."""
    return [slice(start, start + _ROWS) for start in range(0, len(schedule), _ROWS)]


def _plain(values: Array) -> list[str]:
    """The shortest text of each number, with no exponent: ComfyUI reads 1e-05 as 1 and -5."""
    texts = list(map(repr, values.tolist()))
    for index in np.flatnonzero((values < 1e-4) | (values >= 1e16)).tolist():
        texts[index] = np.format_float_positional(values[index], trim="0")
    return texts


def _views(schedule: Schedule) -> dict[str, Column]:
    """Every view and column, by its heading."""
    views = {}
    for view in (*ScheduleKind.views, *[TIMESTEPS] * schedule.has_timesteps):
        try:
            views[view] = getattr(schedule, view)
        except ConfigError as error:
            warn(f"{view} is left out: {error}")
    return _headed({**views, **schedule.columns})


def _headed(columns: Mapping[str, Column]) -> dict[str, Column]:
    """A column whose rows hold several numbers gets a heading for each."""
    headed = {}
    for name, column in columns.items():
        if column.ndim == 1:
            headed[_HEADINGS.get(name, name)] = column
        else:
            headed |= {f"{name}.{place}": part for place, part in enumerate(column.T)}
    return headed


def _table(name: str, schedule: Schedule) -> Iterator[str]:
    traits = traits_of(schedule)
    first_heading = KINDS[schedule.kind].unit(traits)
    others = {h: each for h, each in _views(schedule).items() if h not in ("value", first_heading)}
    # Cells are made twice, first for their widths, so that a long table is never held whole.
    places = max(max(map(_places, _plain(schedule.values[block]))) for block in _blocks(schedule))

    def columns(block: slice) -> list[list[str]]:
        values = [text + " " * (places - _places(text)) for text in _plain(schedule.values[block])]
        rest = (list(map(_brief, each[block].tolist())) for each in others.values())
        return [list(map(str, range(len(schedule))[block])), values, *rest]

    headings = ["index", first_heading, *others]
    widths = list(map(len, headings))
    for block in _blocks(schedule):
        widths = [max([w, *map(len, c)]) for w, c in zip(widths, columns(block), strict=True)]
    row = "  ".join(f"{{:>{width}}}" for width in widths)
    rounding = "unrounded" if schedule.decimals is None else f"{schedule.decimals} places"
    facts = [f"{key} {value}" for key, value in traits.items() if value]
    facts = facts or [f"{schedule.steps} steps", rounding]
    yield f"{name}: {', '.join(facts)}, fingerprint {schedule.fingerprint}\n"
    yield row.format(*headings) + "\n"
    for block in _blocks(schedule):
        rows = zip_longest(*columns(block), fillvalue="")
        yield "".join(row.format(*cells).rstrip() + "\n" for cells in rows)


def _brief(number: float) -> str:
    return str(number) if isinstance(number, int) else f"{number:.6g}"


def _places(text: str) -> int:
    return len(text) - text.index(".")


def _csv_text(text: str) -> str:
    if re.match(r"\s*[=+\-@]|[\t\r]", text):  # a spreadsheet would run it as a formula
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\r\n]', text) else text


def _arrays(schedules: Schedules) -> Iterator[tuple[str, Column, str]]:
    """Each member's name, array and comment."""
    for name, schedule in schedules.items():
        yield name, schedule.values, schedule.kind
        for key, column in schedule.columns.items():
            yield f"{name}.{key}", schedule.timesteps if key == TIMESTEPS else column, COLUMN_MARK
        if not KINDS[schedule.kind].has_steps:  # no list of numbers can stand in for its config
            rest = {key: v for key, v in record_of(schedule).items() if not isinstance(v, list)}
            yield f"{name}.record", np.array(json.dumps(rest)), ""


def _encode(text: str) -> bytes:
    return text.encode(errors="replace")
