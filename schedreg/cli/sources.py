"""SOURCE arguments and their overrides, as experiments."""

import os
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from glob import glob
from typing import Any, NamedTuple

from schedreg._api.readers import File
from schedreg._api.resolver import UNNAMED, Place, Resolver
from schedreg._config.roles import DEFAULT_CATALOGUE
from schedreg._experiments.experiment import Experiment, each_of
from schedreg._stored.disk import read_stream
from schedreg._text.addresses import ENDINGS, split_entry
from schedreg._text.document import MissingKeyError, read_value
from schedreg.cli.terminal import progress, say
from schedreg.errors import ConfigError
from schedreg.schedule import Schedule


class Argument(NamedTuple):
    address: str
    overrides: list[str]

    @property
    def label(self) -> str:
        return " ".join([self.address, *self.overrides])


def split_sources(words: Sequence[str]) -> list[Argument]:
    sources: list[Argument] = []
    for word in words:
        location, _ = split_entry(word)
        is_path = os.path.exists(location) or (not sources and location.lower().endswith(ENDINGS))
        if is_path or "=" not in location:
            sources += [Argument(each, []) for each in expand_patterns([word])]
        elif sources:
            sources[-1].overrides.append(word)
        else:
            raise ConfigError(f"{word}: an override follows its source, as in `karras {word}`")
    return sources


def one_source(arguments: Namespace, command: str) -> Argument:
    source, *others = split_sources(arguments.words)
    if others:
        raise ConfigError(f"{others[0].address}: {command} takes one source, and then KEY=VALUE")
    return source


def expand_patterns(words: Sequence[str]) -> list[str]:
    """Windows shells leave `*` to the program. A pattern with no match stays, and is reported."""
    files = []
    for word in words:
        matches = [] if os.path.lexists(word) else sorted(glob(word, recursive=True))
        files += matches or [word]
    return files


def standard_input() -> File:
    return File("<stdin>", read_stream(sys.stdin.buffer, "<stdin>"), UNNAMED)


def open_sources(
    sources: Sequence[Argument], arguments: Namespace, *, keep_numbers: bool = False
) -> list[Experiment]:
    """A file that lacks `--key` is read whole, so long as another one has it."""
    resolver, opened, lacking, files = Resolver(DEFAULT_CATALOGUE), [], [], 0
    for source in sources:
        location, entry = split_entry(source.address)
        place = standard_input() if location == "-" else resolver.place(source.address)
        rest = _read_overrides(source.overrides), entry or arguments.name
        files += not isinstance(place, Place) or place.named is None
        try:
            opened.append(resolver.open(place, arguments.key, *rest, keep_numbers=keep_numbers))
        except MissingKeyError as error:
            lacking.append(error)
            try:
                opened.append(resolver.open(place, None, *rest, keep_numbers=keep_numbers))
            except ConfigError:
                raise error from None
    if lacking and len(lacking) == files:
        raise lacking[0]
    for note in dict.fromkeys(note for experiment in opened for note in experiment.notes):
        say(f"note: {note}")
    return opened


def build_all(experiment: Experiment) -> dict[str, Schedule]:
    return dict(each_of(progress(experiment, "building"), lambda name: (name, experiment[name])))


def build_labelled(arguments: Namespace) -> list[tuple[str, Schedule]]:
    """Each schedule under its name; or, where names repeat, under what was typed for it."""
    sources = split_sources(arguments.words)
    built = list(zip(sources, map(build_all, open_sources(sources, arguments)), strict=True))
    uses = Counter(name for _, schedules in built for name in schedules)
    return [
        (name if uses[name] == 1 else source.label + (f":{name}" if len(own) > 1 else ""), schedule)
        for source, own in built
        for name, schedule in own.items()
    ]


def _read_overrides(words: Sequence[str]) -> dict[str, Any]:
    def read(word: str) -> tuple[str, Any]:
        key, _, text = word.partition("=")
        try:
            return key, read_value(text, "override")
        except ConfigError as error:
            raise error.under(key) from None

    overrides: dict[str, Any] = {}
    for key, value in each_of(words, read):
        overrides.pop(key, None)  # the last one wins, in its own place in the order
        overrides[key] = value
    return overrides
