"""The errors and warnings that users see."""

import sys
import warnings
from collections.abc import Iterable
from typing import NamedTuple

KeyPath = tuple[str | int, ...]

MOST_PROBLEMS_SHOWN = 100
_OUR_FRAMES = ("schedreg", "numpy")  # the second wraps some of our functions


class Problem(NamedTuple):
    """One mistake: what to fix, under which keys, and where in a file."""

    message: str
    path: KeyPath = ()
    place: str = ""

    def __str__(self) -> str:
        return ": ".join(part for part in (self.place, dotted(self.path), self.message) if part)

    def under(self, *keys: str | int) -> "Problem":
        return self._replace(path=(*keys, *self.path))


class SchedregError(Exception):
    """The base of every error that schedreg raises."""


class ConfigError(SchedregError, ValueError):
    """Bad input. `ConfigError("must be even", "steps")` blames a key; `problems` lists them all."""

    def __init__(self, message: str, *path: str | int) -> None:
        super().__init__(message, *path)
        self.problems: tuple[Problem, ...] = (Problem(message, path),)

    @classmethod
    def of(cls, problems: Iterable[Problem]) -> "ConfigError":
        error = cls("")
        error.problems = tuple(dict.fromkeys(problems))
        error.args = (str(error),)
        return error

    @classmethod
    def at(cls, place: str, message: str) -> "ConfigError":
        """A mistake of a whole file, or of a place in one, that belongs to no key."""
        return cls.of([Problem(message, place=place)])

    def under(self, *keys: str | int) -> "ConfigError":
        return self.of(problem.under(*keys) for problem in self.problems)

    def __str__(self) -> str:
        lines = [str(problem) for problem in self.problems[:MOST_PROBLEMS_SHOWN]]
        if len(self.problems) > len(lines):
            lines.append("and more; fix these first")
        return "\n".join(lines)


class PluginError(SchedregError):
    """A plugin's fault. The message names the plugin."""


def dotted(path: KeyPath) -> str:
    return shorten(".".join(shorten(str(key)) for key in path), 200)


def shorten(text: str, width: int = 60) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def printable(text: str) -> str:
    """Without the stand-ins that Python gives the bytes of a file name that is not UTF-8."""
    return text.encode(errors="replace").decode()


def cause(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    from difflib import get_close_matches  # only mistakes pay for this import

    return next(iter(get_close_matches(shorten(word), known, n=1, cutoff=cutoff)), None)


def suggest(word: str, known: Iterable[str]) -> str:
    """The hint for an unknown name: the nearest known one, or else the choices."""
    names = list(known)
    if match := nearest(word, names):
        return f"did you mean {match}?"
    return f"choose from {listing(names, most=40)}" if names else "there are none"


def listing(names: Iterable[str], most: int = 10) -> str:
    names = list(names)
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def warn(message: str) -> None:
    """Issue a UserWarning that points at the caller's line, not at ours."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _OUR_FRAMES:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, UserWarning, stacklevel=level)
