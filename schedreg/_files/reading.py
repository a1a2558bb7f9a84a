"""Opening any file that holds schedules: a config, an experiment or a lock."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from schedreg._config.base import Scope
from schedreg._files.experiment import Experiment
from schedreg._files.loader import load_document
from schedreg._files.lock_format import SUFFIX, Lock, is_lock, parse_lock
from schedreg._text.document import Document, MissingKeyError
from schedreg.errors import ConfigError

TEXT_SOURCE = "<text>"
STDIN_SOURCE = "<stdin>"


def read_experiment(
    content: bytes,
    source: str,
    scope: Scope,
    key: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    focus: str | None = None,
) -> Experiment:
    if is_lock(content, source):
        lock = parse_lock(content, source)
        if key not in (None, lock.key):
            raise MissingKeyError(f"{source} is a lock, and was not made for the key {key}")
        if overrides:
            mend = "use overrides on the config that it was made from"
            raise ConfigError(f"{source} is a lock, whose numbers are fixed; {mend}")
        return Experiment(lock.schedules, is_lone=_is_lone(lock, source))
    stem = "schedule" if source in (TEXT_SOURCE, STDIN_SOURCE) else PurePath(source).stem
    return load_document(Document(content, source), scope, stem, key, overrides, focus)


def _is_lone(lock: Lock, source: str) -> bool:
    stem = PurePath(source).name.removesuffix(SUFFIX)
    return all(name.partition("[")[0] == stem for name in lock.schedules)
