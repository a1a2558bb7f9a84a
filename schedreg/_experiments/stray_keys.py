"""Keys beside `schedules` are the user's own, unless they can only have been meant for us."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

from schedreg._config.inputs import has_key
from schedreg._config.roles import ScheduleConfig
from schedreg._discovery.catalogue import Catalogue
from schedreg._discovery.presets import builtin_presets
from schedreg._experiments.config_file import ConfigFile
from schedreg._text.addresses import split_entry
from schedreg._text.spelling import canonical, spelt_in
from schedreg.errors import ConfigError, Problem

_OUR_KEYS = (
    "decimals",
    "transforms",
    "then",
    "weighting",
    "sweep",
    "use",
    "type",
    "model",
    "table",
)
_FILE_KEYS = ("sweep", "then")
_ALSO_LEARNING_RATES = ("linear", "cosine", "exponential", "sigmoid")


def stray_keys(
    written: ConfigFile, configs: Collection[ScheduleConfig], catalogue: Catalogue
) -> Iterator[Problem]:
    for key, (_, node) in written.other_members.items():
        is_our_key = canonical(key) in _OUR_KEYS
        if node.holds_anchor() or not (is_our_key or node.is_mapping):
            continue
        with suppress(ConfigError):  # it need not follow our rules for YAML
            value = written.document.read_aside(node)
            if is_our_key and _is_ours(canonical(key), value, written, configs, catalogue):
                hint = "move it into each schedule that needs it"
            elif _is_an_entry(value, catalogue):
                hint = "indent it under `schedules`"
            else:
                continue
            message = f"applies to nothing here; {hint}. If it is yours, give it an anchor (&mine)"
            yield Problem(message, (*written.path, key))


def _is_ours(
    key: str,
    value: Any,
    written: ConfigFile,
    configs: Collection[ScheduleConfig],
    catalogue: Catalogue,
) -> bool:
    match key, value:
        case "decimals", None | int() | "auto":
            return not isinstance(value, bool)
        case "transforms" | "then", [_, *_]:
            return all(_is_config("transform", each, catalogue) for each in value)
        case "weighting", _:
            return _is_config("weighting", value, catalogue)
        case "sweep", dict():
            classes = {type(part) for each in configs for part in (each, *each.transforms)}
            swept = [own.partition(".")[0] for own in value if isinstance(value[own], list)]
            is_entry = any(own in written.entries for own in swept)
            return is_entry or any(has_key(cls, own) for cls in classes for own in swept)
        case "type", str():
            return catalogue.loaded("schedule", value) is not None
        case "use", str():
            return _is_source(value, catalogue)
        case "model" | "table", str():  # a bare name is more likely the network's
            return value in written.entries or (":" in value and _is_source(value, catalogue))
        case "model" | "table", _:
            return _is_config("schedule", value, catalogue)
    return False


def _is_source(address: str, catalogue: Catalogue) -> bool:
    location, _ = split_entry(address)
    is_name = canonical(location) in builtin_presets() or catalogue.loaded("schedule", location)
    return bool(is_name) or location.lower().endswith((".yaml", ".yml"))


def _is_an_entry(value: Any, catalogue: Catalogue) -> bool:
    if not isinstance(value, Mapping):
        return False
    if isinstance(address := value.get("use"), str):
        return canonical(address.partition(":")[0]) in builtin_presets()
    is_bare = value.keys() <= {"type", "steps"}
    may_be_a_rate = is_bare and canonical(value.get("type")) in _ALSO_LEARNING_RATES
    return _is_config("schedule", value, catalogue) and not may_be_a_rate


def _is_config(role: str, value: Any, catalogue: Catalogue) -> bool:
    """Whether it names one of our types, and has only that type's keys."""
    name = value.get(spelt_in(value, "type")) if isinstance(value, Mapping) else None
    if not isinstance(name, str):
        return False
    cls = catalogue.get(role, name) if "." in name else catalogue.loaded(role, name)
    return cls is not None and all(has_key(cls, key) or key in _FILE_KEYS for key in value)
