"""The commands that turn sources into numbers, pictures or configs."""

import io
import os
import sys
from argparse import Namespace
from collections import Counter
from pathlib import Path

from schedreg.cli.formats import WRITERS
from schedreg.cli.output import emit
from schedreg.cli.sources import Source, build_source, read_source, split_sources
from schedreg.cli.terminal import FINE, FOUND, show, width
from schedreg.comparison import changed_parameters, differences, same_numbers
from schedreg.errors import ConfigError, listing
from schedreg.files.document import Document
from schedreg.schedule import Schedule

_IMAGE_FORMATS = ("png", "svg", "pdf")


def build(arguments: Namespace) -> int:
    source, *others = split_sources(arguments.words)
    if others:
        raise ConfigError(f"{others[0].location}: build takes one source, and then KEY=VALUE")
    ending = _ending(arguments.output)
    if not arguments.format and ending in (*_IMAGE_FORMATS, "npy", "pt", "yaml", "yml"):
        raise ConfigError(f"{arguments.output}: end the name in .txt, .csv, .json or .npz")
    chosen = arguments.format or (ending if ending in WRITERS else "text")
    if chosen == "npz" and not arguments.output and sys.stdout.isatty():
        raise ConfigError("npz is not text; add -o FILE")
    schedules = build_source(source, arguments.key, arguments.name)
    emit(WRITERS[chosen](schedules), arguments.output, [source.location])
    return FINE


def plot(arguments: Namespace) -> int:
    from schedreg import plotting

    ending = _ending(arguments.output)
    if arguments.output and ending not in _IMAGE_FORMATS:
        raise ConfigError(f"{arguments.output}: end the name in .png, .svg or .pdf")
    chart = plotting.make_chart(_labelled(arguments), arguments.view)
    if not arguments.output:
        color = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        show(plotting.draw_text(chart, width(), color))
        return FINE
    figure = plotting.import_matplotlib("figure").Figure(figsize=(7, 4.2), layout="constrained")
    plotting.draw(chart, figure.subplots())
    image = io.BytesIO()
    figure.savefig(image, format=ending, dpi=130)
    emit(image.getvalue(), arguments.output)
    return FINE


def diff(arguments: Namespace) -> int:
    sources = split_sources(arguments.words)
    if len(sources) != 2:
        raise ConfigError(f"diff takes two sources, got {len(sources)}")
    ours, theirs = (build_source(source, arguments.key, arguments.name) for source in sources)
    pairs = _pairs(ours, theirs, sources)
    status = FINE
    for name, (a, b) in pairs.items():
        if a is None or b is None:
            show(f"{name}: only in {sources[a is None].label}")
            status = FOUND
            continue
        same = same_numbers(a, b)
        status = status if same else FOUND
        verdict = f"the same numbers (fingerprint {a.fingerprint})" if same else "different"
        details = [*changed_parameters(a, b), *(() if same else differences(a, b))]
        show("\n  ".join([f"{name}: {verdict}", *details]))
    return status


def import_config(arguments: Namespace) -> int:
    from schedreg.diffusers.importing import import_document

    document = Document(*read_source(arguments.file))
    imported = import_document(document, arguments.steps, arguments.seq_len, arguments.key)
    emit(imported.to_yaml().encode(), arguments.output, [arguments.file])
    return FINE


def _ending(output: str | None) -> str:
    return Path(output or "").suffix.lower().removeprefix(".")


def _labelled(arguments: Namespace) -> list[tuple[str, Schedule]]:
    """Each schedule under its name; or, where names repeat, under what was typed for it."""
    built = [
        (source, build_source(source, arguments.key, arguments.name))
        for source in split_sources(arguments.words)
    ]
    uses = Counter(name for _, schedules in built for name in schedules)
    return [
        (name if uses[name] == 1 else source.label + (f":{name}" if len(own) > 1 else ""), schedule)
        for source, own in built
        for name, schedule in own.items()
    ]


def _pairs(
    ours: dict[str, Schedule], theirs: dict[str, Schedule], sources: list[Source]
) -> dict[str, tuple[Schedule | None, Schedule | None]]:
    """Experiments pair up by name. A lone schedule meets its namesake, or the one of its kind."""
    if len(ours) > 1 and len(theirs) > 1:
        return {name: (ours.get(name), theirs.get(name)) for name in ours | theirs}
    a, b = _partner(ours, theirs, sources[0]), _partner(theirs, ours, sources[1])
    return {a if a == b else f"{a} -> {b}": (ours[a], theirs[b])}


def _partner(own: dict[str, Schedule], other: dict[str, Schedule], source: Source) -> str:
    name, lone = next(iter(other.items()))
    for candidates in (own, {name} & own.keys(), [n for n in own if own[n].kind == lone.kind]):
        if len(candidates) == 1:
            return next(iter(candidates))
    raise ConfigError(f"{source.location} holds {listing(own)}; pick one as {source.location}:NAME")
