"""Schedules as text, a table, CSV, JSON or NumPy arrays."""

import io
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import zip_longest

import numpy as np

from schedreg.errors import ConfigError, warn
from schedreg.files.lock import json_lines, record_of
from schedreg.maths import Array
from schedreg.schedule import Schedule

Schedules = Mapping[str, Schedule]

_VIEWS = ("values", "sigmas", "alphas_cumprod", "log_snr", "timesteps")
_HEADINGS = ("value", "sigma", "alpha_cumprod", "log_snr", "timestep")


def as_text(schedules: Schedules) -> bytes:
    lines = [
        (f"{name}: " if len(schedules) > 1 else "") + f"[{', '.join(_plain(schedule.values))}]\n"
        for name, schedule in schedules.items()
    ]
    return _encode("".join(lines))


def as_table(schedules: Schedules) -> bytes:
    return _encode("\n".join(_table(name, schedule) for name, schedule in schedules.items()))


def as_csv(schedules: Schedules) -> bytes:
    lines = [",".join(("name", "index", *_HEADINGS))]
    for name, schedule in schedules.items():
        views = _views(schedule)
        cells = [map(repr, views[view].tolist()) if view in views else () for view in _VIEWS]
        start = _csv_text(name)
        rows = enumerate(zip_longest(*cells, fillvalue=""))
        lines += (f"{start},{index},{','.join(row)}" for index, row in rows)
    return _encode("\n".join(lines) + "\n")


def as_json(schedules: Schedules) -> bytes:
    return _encode(json_lines({name: record_of(each) for name, each in schedules.items()}) + "\n")


def as_npz(schedules: Schedules) -> bytes:
    from zipfile import ZipFile, ZipInfo

    # Not np.savez, which would take a schedule named `file` for its own argument.
    content = io.BytesIO()
    with ZipFile(content, "w") as archive:
        for name, array in _arrays(schedules):
            with archive.open(ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, array)
    return content.getvalue()


WRITERS: dict[str, Callable[[Schedules], bytes]] = {
    "text": as_text,
    "table": as_table,
    "csv": as_csv,
    "json": as_json,
    "npz": as_npz,
}


def _plain(values: Array) -> list[str]:
    """The shortest text of each number, with no exponent: ComfyUI reads 1e-05 as 1 and -5."""
    texts = list(map(repr, values.tolist()))
    for index in np.flatnonzero((values < 1e-4) | (values >= 1e16)).tolist():
        texts[index] = np.format_float_positional(values[index], trim="0")
    return texts


def _views(schedule: Schedule) -> dict[str, Array]:
    views = {}
    for view in _VIEWS if schedule.has_timesteps else _VIEWS[:-1]:
        try:
            views[view] = getattr(schedule, view)
        except ConfigError as error:
            warn(f"{view} is left out: {error}")
    return views


def _table(name: str, schedule: Schedule) -> str:
    views = _views(schedule)
    columns = [
        ["index", *map(str, range(len(schedule)))],
        [schedule.kind, *_aligned(_plain(schedule.values))],
    ]
    for view, heading in zip(_VIEWS[1:], _HEADINGS[1:], strict=True):
        if view in views and heading != schedule.kind:
            columns.append([heading, *(f"{value:.6g}" for value in views[view].tolist())])
    row = "  ".join(f"{{:>{max(map(len, column))}}}" for column in columns)
    rows = (row.format(*cells).rstrip() for cells in zip_longest(*columns, fillvalue=""))
    places = "unrounded" if schedule.decimals is None else f"{schedule.decimals} places"
    title = f"{name}: {schedule.steps} steps, {places}, fingerprint {schedule.fingerprint}"
    return "\n".join([title, *rows, ""])


def _aligned(texts: list[str]) -> list[str]:
    """Padded on the right, so that right-aligning them lines up their points."""
    places = [len(text) - text.index(".") for text in texts]
    most = max(places)
    return [text + " " * (most - own) for text, own in zip(texts, places, strict=True)]


def _csv_text(text: str) -> str:
    if re.match(r"\s*[=+\-@]|[\t\r]", text):  # a spreadsheet would run it as a formula
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\r\n]', text) else text


def _arrays(schedules: Schedules) -> Iterator[tuple[str, Array]]:
    for name, schedule in schedules.items():
        yield name, schedule.values
        if schedule.has_timesteps:
            yield f"{name}.timesteps", schedule.timesteps


def _encode(text: str) -> bytes:
    return text.encode(errors="replace")
