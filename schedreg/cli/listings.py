"""The commands that tell what is installed."""

import json
from argparse import Namespace

from schedreg._config.base import Config
from schedreg._config.descriptions import kind_of, manual, parameters, summary
from schedreg._config.roles import DEFAULT_CATALOGUE, ROLES
from schedreg._config.schema import file_schema
from schedreg._discovery.origins import origin_of
from schedreg._stored.destination import unless_result
from schedreg.cli.output import emit
from schedreg.cli.terminal import FINE, FOUND, columns, count, paragraph, say, show

_CATALOGUE = DEFAULT_CATALOGUE


def list_types(arguments: Namespace) -> int:
    classes, tables = _CATALOGUE.classes(), []
    for role in ROLES:
        rows = [
            (cls.type_name(), kind_of(cls), origin_of(cls).package, summary(cls))
            for cls in classes
            if cls.role == role.name
        ]
        tables.append(columns([(*role.headings, "FROM", "SUMMARY"), *rows]))
    show("\n\n".join(tables))
    _mention_trouble()
    return FINE


def describe(arguments: Namespace) -> int:
    show("\n\n".join(map(_description, _CATALOGUE.find_any(arguments.type))))
    return FINE


def show_presets(arguments: Namespace) -> int:
    if arguments.name is None:
        rows = [(each.name, each.origin.package, each.summary()) for each in _CATALOGUE.presets()]
        show(columns([("PRESET", "FROM", "SUMMARY"), *rows]))
        _mention_trouble()
    else:
        emit([_CATALOGUE.find_preset(arguments.name).path.read_bytes()], None)
    return FINE


def plugins(arguments: Namespace) -> int:
    status = FINE
    for plugin in _CATALOGUE.plugins():
        show(f"{plugin.origin} ({plugin.module})")
        if plugin.failure:
            show(paragraph(f"FAILED: {plugin.failure}", "  "))
            status = FOUND
        for role in (each.name for each in ROLES):
            if names := [cls.type_name() for cls in plugin.classes if cls.role == role]:
                show(paragraph(f"{count(len(names), role)}: {', '.join(names)}", "  "))
        if names := [preset.name for preset in plugin.presets]:
            show(paragraph(f"{count(len(names), 'preset')}: {', '.join(names)}", "  "))
    for conflict in _CATALOGUE.conflicts():
        show(paragraph(f"CONFLICT: {conflict}"))
        status = FOUND
    return status


def schema(arguments: Namespace) -> int:
    text = json.dumps(file_schema(_CATALOGUE.classes()), indent=2) + "\n"
    emit([text.encode()], arguments.output, unless_result(".json"))
    _mention_trouble()
    return FINE


def _description(cls: type[Config]) -> str:
    kinds = kind_of(cls)
    what = f"a {kinds} schedule" if cls.role == "schedule" else f"a {cls.role} ({kinds})"
    blocks = [f"{cls.type_name()}: {what}, from {origin_of(cls)}"]
    for block in filter(None, manual(cls).split("\n\n")):
        blocks.append(block if block.startswith((" ", ">>>")) else paragraph(block))
    if own := parameters(cls):
        lines = ["Parameters:"]
        for each in own:
            default = "(required)" if each.default == "required" else f"= {each.default}"
            lines.append(paragraph(f"{each.name} {default}: {each.accepts}", "  "))
            lines += [paragraph(each.meaning, "      ")] if each.meaning else []
        blocks.append("\n".join(lines))
    if cls.role == "schedule":
        shared = (f"`{key}`" for key in ("decimals", "transforms") if key in cls.model_fields)
        blocks.append(f"It also takes {' and '.join(shared)}.")
    return "\n\n".join(blocks)


def _mention_trouble() -> None:
    if _CATALOGUE.conflicts() or any(plugin.failure for plugin in _CATALOGUE.plugins()):
        say("warning: something of a plugin's is missing here; `schedreg plugins` says why")
