"""What every importer works with: the user's request, a block of the file, and the result."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from schedreg._config.evaluation import evaluate
from schedreg._config.inputs import clean, plain
from schedreg._config.messages import explain, show
from schedreg._config.parsing import parse
from schedreg._config.roles import DEFAULT_CATALOGUE, MAX_STEPS, ScheduleConfig
from schedreg._experiments.experiment import Experiment
from schedreg._text.document import Document, Member
from schedreg._text.nodes import Node
from schedreg._text.writing import write_yaml
from schedreg.errors import ConfigError, KeyPath, Problem, listing, nearest, shorten
from schedreg.schedule import Schedule
from schedreg.transforms.shifts import MAX_SEQ_LEN

Data = dict[str, Any]
SettingsT = TypeVar("SettingsT", bound="ToolSettings")

_OFF = ("", "~", "null", "false")
_MOST_KEYS_NAMED = 50
_NOISE_WORDS = re.compile(
    r"alpha|beta|cosine|linear|noise|offset|rho|scal(e|ing)|schedul|shift|sigma|snr|spacing"
    r"|time_?step|(diffusion|inference|sampling)_step",
    re.IGNORECASE,
)
_OPTIMISER_WORDS = re.compile(r"adam|(^|_)(ema|lora|lr)(_|$)|guidance", re.IGNORECASE)


class Request(NamedTuple):
    """As the user gave them, and not yet validated."""

    steps: int | None = None
    seq_len: int | None = None
    pipeline: str | None = None
    scheduler: str | None = None
    key: str | None = None

    def validated(self) -> "Request":
        for option, name in (("pipeline", self.pipeline), ("scheduler", self.scheduler)):
            if not isinstance(name, str | None):
                raise ConfigError.at(option, f"must be the name of a class, got {show(name)}")
        return self._replace(
            steps=_count("steps", self.steps, MAX_STEPS),
            seq_len=_count("seq_len", self.seq_len, MAX_SEQ_LEN),
        )


def _count(option: str, value: object, most: int) -> int | None:
    count = plain(value)
    if count is None or (type(count) is int and 1 <= count <= most):
        return count
    raise ConfigError.at(option, f"must be a whole number from 1 to {most}, got {show(count)}")


class Imported(NamedTuple):
    origin: str
    """Whose format it was, such as "diffusers' DDIMScheduler"."""
    schedules: dict[str, Data]
    """A `model` or `table` in them may be the name of an earlier one."""
    notes: list[str]

    def experiment(self) -> Experiment:
        configs: dict[str, ScheduleConfig] = {}
        for name, data in self.schedules.items():
            named = [key for key in ("model", "table") if isinstance(data.get(key), str)]
            linked = data | {key: configs[data[key]] for key in named}
            try:
                configs[name] = parse(ScheduleConfig, linked, DEFAULT_CATALOGUE)
            except ConfigError as error:
                raise error.under(name) from None
        return Experiment(configs, notes=self.notes, is_lone=len(configs) == 1)

    def validated(self) -> "Imported":
        """Build every entry, so that no file is written that would fail later."""
        if not self.schedules:
            hint = "give steps (--steps) to get its sampling levels"
            raise ConfigError(f"{self.origin} has no training betas here; {hint}")
        list(self.experiment().values())
        return self

    def to_yaml(self) -> str:
        remarks = [f"Imported from {self.origin}.", *self.notes]
        return write_yaml(remarks, {"schedules": self.schedules})


def build(data: Data) -> Schedule:
    return evaluate(parse(ScheduleConfig, data, DEFAULT_CATALOGUE))


def curve(name: str, steps: int, low: float | None, high: float | None, **rest: object) -> Data:
    """The config of a curve between two bounds, of which a model supplies any that is None."""
    if steps == 1:  # every curve is then its upper bound alone, but karras refuses
        name = "exponential"
        low = low if high is None else min(low or high, high / 2)
    given = {"type": name, "steps": steps, "sigma_min": low, "sigma_max": high, **rest}
    config = {key: value for key, value in given.items() if value is not None}
    if name == "karras" and not rest:  # it would be cut to its traditional 4 places
        config["decimals"] = None
    return config


class ToolSettings(BaseModel):
    """The keys of another tool that decide its numbers, with that tool's defaults."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def of(cls: type[SettingsT], data: Data, owner: str) -> SettingsT:
        try:
            return cls.model_validate(clean(cls, data))
        except ValidationError as error:
            raise explain(error, cls, owner) from None


def refuse_misspellings(keys: Iterable[str], missing: Collection[str]) -> None:
    """Refuse any key that resembles a missing setting, whose default would stand in unseen."""
    meant = {key: nearest(key.lower(), missing, cutoff=0.8) for key in keys}
    problems = [Problem(f"unknown setting; did you mean {m}?", (k,)) for k, m in meant.items() if m]
    if problems:
        raise ConfigError.of(problems)


def note_unknown_keys(keys: Iterable[str]) -> list[str]:
    """The note, if one is due, for those of an importer's unknown keys that may move the noise."""
    suspects = [
        key for key in keys if _NOISE_WORDS.search(key) and not _OPTIMISER_WORDS.search(key)
    ]
    if not suspects:
        return []
    named = listing(map(shorten, suspects), most=_MOST_KEYS_NAMED)
    return [f"Not read, though they may change the noise: {named}. Check what the code does."]


@dataclass(frozen=True, eq=False)
class Block:
    """A part of another tool's file. Only the keys that are read have to follow our rules."""

    document: Document
    node: Node
    path: KeyPath = ()
    parent: "Block | None" = None

    @classmethod
    def at(cls, document: Document, key: str | None = None) -> "Block":
        own = document.unread()  # the caller may go on to read `document`
        block = cls(own, own.root)
        for part in own.select(key)[1]:
            block = block.child(str(part))
        return block

    @property
    def members(self) -> dict[str, Member]:
        return self.document.members(self.node, self.path) if self.node.is_mapping else {}

    def __contains__(self, key: str) -> bool:
        return key in self.members

    @property
    def target(self) -> str:
        """The class in `{target: X, params: {...}}`, where this block is `params`."""
        return self.parent.text("target") if self.parent and self.path[-1] == "params" else ""

    def unknown_keys(self, known: Collection[str]) -> list[str]:
        """Those that are neither known nor switched off."""
        unknown = ((key, each.value.text) for key, each in self.members.items() if key not in known)
        return [key for key, text in unknown if text is None or text.lower() not in _OFF]

    def text(self, key: str) -> str:
        """A key's value as it is written, or "" where that is no single value."""
        return (self.members[key].value.text or "") if key in self else ""

    def child(self, key: str) -> "Block":
        path = (*self.path, key)
        if key in self:
            return Block(self.document, self.members[key].value, path, self)
        return Block(self.document, self.document.select(".".join(map(str, path)))[0], path, self)

    def children(self) -> Iterator["Block"]:
        """The mappings and lists directly inside."""
        named = ((key, member.value) for key, member in self.members.items())
        for key, node in named if self.node.is_mapping else enumerate(self.node.children):
            if node.text is None:
                yield Block(self.document, node, (*self.path, str(key)), self)

    def read(self, keys: Collection[str]) -> Data:
        """The values of those of `keys` that it has. A blank one is null, as in other tools."""
        document = self.document
        document.problems = [each for each in document.problems if self._concerns(each.path)]
        values = {
            key: None if node.text == "" else document.read(node, (*self.path, key))
            for key, (_, node) in self.members.items()
            if key in keys
        }
        if document.problems:
            raise document.error([])
        return values

    def _concerns(self, path: KeyPath) -> bool:
        """Whether a mistake lies on the way here, or among this block's own keys."""
        return path == self.path[: len(path)] or path[:-1] == self.path

    def settings(self, cls: type[SettingsT], owner: str) -> SettingsT:
        known, given = cls.model_fields.keys(), self.members.keys()
        with self.locating():
            refuse_misspellings(given - known, known - given)
            return cls.of(self.read(known), owner)

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Give the mistakes that have no place yet their place in this block."""
        try:
            yield
        except ConfigError as error:
            problems = (each if each.place else each.under(*self.path) for each in error.problems)
            raise ConfigError.of(map(self.document.locate, problems)) from None
