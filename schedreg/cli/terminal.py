"""Messages, exit statuses, progress and columns of text."""

import os
import shutil
import sys
import textwrap
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import TextIO, TypeVar

from schedreg.errors import PluginError, SchedregError

Item = TypeVar("Item")

FINE, FOUND, BAD_INPUT = 0, 1, 2

_QUIET_SECONDS = 0.3
_NARROWEST_COLUMN, _WIDEST_PARAGRAPH = 20, 100


@contextmanager
def reader_may_leave(stream: TextIO) -> Iterator[None]:
    """If a pipe closes, carry on in silence: the exit status must still tell the verdict."""
    try:
        yield
        stream.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not isinstance(error, BrokenPipeError):
            raise SchedregError(f"cannot write the output: {error.strerror}") from None


def show(result: str) -> None:
    with reader_may_leave(sys.stdout):
        print(result)


def say(message: object) -> None:
    with reader_may_leave(sys.stderr):
        print(message, file=sys.stderr)


def report(error: SchedregError) -> int:
    """Print an error and return the exit status for it."""
    say(error)
    return FOUND if isinstance(error, PluginError) else BAD_INPUT


def progress(items: Collection[Item], activity: str) -> Iterator[Item]:
    """Yield `items`, counting them on a terminal once that has taken a noticeable time."""
    due, rest = time.monotonic() + _QUIET_SECONDS, iter(items)
    for done, item in enumerate(rest):
        if time.monotonic() > due and sys.stderr.isatty():
            from tqdm import tqdm  # a quick run does not pay for the import

            yield from tqdm(chain([item], rest), activity, len(items), initial=done, leave=False)
            return
        yield item


def width() -> int:
    return shutil.get_terminal_size().columns


def columns(rows: Sequence[Sequence[str]]) -> str:
    """Left-aligned columns. On a terminal the last one wraps; in a pipe, a row is a line."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)][:-1]
    lines = []
    for *cells, last in rows:
        start = "".join(cell.ljust(size + 2) for cell, size in zip(cells, widths, strict=True))
        room = max(width() - len(start), _NARROWEST_COLUMN) if sys.stdout.isatty() else sys.maxsize
        lines.append((start + f"\n{' ' * len(start)}".join(textwrap.wrap(last, room))).rstrip())
    return "\n".join(lines)


def paragraph(text: str, indent: str = "") -> str:
    room = min(width(), _WIDEST_PARAGRAPH) - 1
    return textwrap.fill(text, room, initial_indent=indent, subsequent_indent=indent)


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
