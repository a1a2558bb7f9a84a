"""The command line's grammar and help. It imports neither NumPy nor Pydantic."""

from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence

from schedreg import __version__

FORMATS = ("text", "table", "csv", "json", "npz")

_SOURCES = """\
A SOURCE is a type, a preset, a file, a model's folder, or - for standard input.
A file holds a config, a lock, numbers or another tool's config. SOURCE:ENTRY
is one of its entries.
KEY=VALUE overrides the SOURCE before it; KEY may be dotted. The key
`model` means the betas that the network was trained with.
"""
_OVERVIEW = """\
examples:
  schedreg build karras steps=18
  schedreg build flux-dev steps=28
  schedreg plot experiment.yaml
  schedreg build --help

Exit status: 0 fine; 1 a difference or a failed plugin was found; 2 bad input.
"""


def parse_arguments(argv: Sequence[str] | None) -> Namespace:
    parser = _parser()
    arguments, rest = parser.parse_known_args(argv)
    # argparse stops collecting positionals at the first option; people do not.
    options = [word for word in rest if word.startswith("-") and word != "-"]
    if options or (rest and not hasattr(arguments, "words")):
        arguments.parser.error(f"unrecognized arguments: {' '.join(options or rest)}")
    if rest:
        arguments.words += rest
    arguments.plugin = arguments.early_plugin + arguments.plugin
    return arguments


def _parser() -> ArgumentParser:
    root = ArgumentParser(
        prog="schedreg",
        description="Exact, validated noise schedules for diffusion models.",
        epilog=_OVERVIEW,
        formatter_class=RawDescriptionHelpFormatter,
    )
    root.add_argument("--version", action="version", version=f"schedreg {__version__}")
    _add_plugin(root, "early_plugin")
    commands = root.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(
        name: str, handler: str, summary: str, *examples: str, usage: str = ""
    ) -> ArgumentParser:
        shown = "".join(f"\n  schedreg {name} {example}".rstrip() for example in examples)
        parser = commands.add_parser(
            name,
            help=summary,
            usage=f"%(prog)s {usage} [options]" if usage else None,
            description=f"{summary[0].upper()}{summary[1:]}."
            + (f"\n\n{_SOURCES}" if usage else ""),
            epilog=f"example{'s' if len(examples) > 1 else ''}:{shown}",
            formatter_class=RawDescriptionHelpFormatter,
        )
        parser.set_defaults(handler=handler, parser=parser)
        _add_plugin(parser, "plugin")
        if usage:
            parser.add_argument("words", nargs="+", metavar="SOURCE", help="with any KEY=VALUE")
            _add_key(parser)
            parser.add_argument("--name", metavar="N", help="only this entry of an experiment")
        return parser

    build = command(
        "build",
        "results:build",
        "print or save schedules",
        "karras steps=18 sigma_max=14.6",
        "experiment.yaml sample.steps=50 --name sample -o sample.csv",
        usage="SOURCE [KEY=VALUE ...]",
    )
    build.add_argument("--format", choices=FORMATS, help="default: by FILE's ending, or else text")
    _add_output(build)

    command("list", "listings:list_types", "list the types, transforms and weightings", "")
    describe = command(
        "describe", "listings:describe", "show a type's formula and parameters", "karras"
    )
    describe.add_argument("type", metavar="TYPE", help="a type, transform or weighting")
    presets = command(
        "presets", "listings:show_presets", "list the presets, or print one", "", "flux-dev"
    )
    presets.add_argument("name", nargs="?", metavar="NAME", help="a preset to print")
    command("plugins", "listings:plugins", "list the installed plugins and their failures", "")

    check = command(
        "check", "locks:check", "build files, and compare them with their locks", "configs/*.yaml"
    )
    lock = command(
        "lock", "locks:lock", "record a file's numbers in STEM.lock.json", "experiment.yaml"
    )
    for parser in (check, lock):
        parser.add_argument("words", nargs="+", metavar="FILE", help="a config or experiment")
        _add_key(parser)
    check.add_argument("--locked", action="store_true", help="fail for a file that has no lock")

    plot = command(
        "plot",
        "results:plot",
        "draw schedules in the terminal or as an image",
        "karras steps=30 exponential steps=30",
        "experiment.yaml --view log_snr -o curves.png",
        usage="SOURCE [KEY=VALUE ...] [SOURCE ...]",
    )
    plot.add_argument("--view", metavar="V", help="values, sigmas, alphas_cumprod or log_snr")
    _add_output(plot, "write a PNG, SVG or PDF instead")

    diff = command(
        "diff",
        "results:diff",
        "compare two schedules, of any kinds and lengths",
        "karras steps=18 karras steps=18 rho=5",
        "experiment.yaml:train scheduler_config.json",
        "sd15:train checkpoint.npy --view alphas_cumprod --rtol 1e-5",
        usage="A [KEY=VALUE ...] B [KEY=VALUE ...]",
    )
    diff.add_argument("--rtol", type=float, default=0, metavar="R", help="relative gap to allow")
    diff.add_argument("--view", metavar="V", help="compare only this; bare numbers are read as it")

    score = command(
        "score",
        "fitting:score",
        "rank schedules by their error in your own sampler",
        "karras steps=8 exponential steps=8 --run sample.py:run",
        usage="SOURCE [KEY=VALUE ...] [SOURCE ...] --run FILE.py:NAME",
    )
    fit = command(
        "fit",
        "fitting:fit",
        "fit a schedule's levels and steps to your own model and sampler",
        "karras steps=6 model=sd15:train --run sample.py:run -o fitted.yaml",
        usage="SOURCE [KEY=VALUE ...] --run FILE.py:NAME",
    )
    for parser in (score, fit):
        summary = "a function from a schedule to samples, seeded alike in every call"
        parser.add_argument("--run", required=True, metavar="FILE.py:NAME", help=summary)
        summary = "the schedule whose samples count as right; default: 100 steps"
        parser.add_argument("--reference", nargs="+", metavar=("SOURCE", "KEY=VALUE"), help=summary)
    summary = "the most calls of the function; default: 100"
    fit.add_argument("--budget", type=int, default=100, metavar="N", help=summary)
    summary = "fit the levels alone, even if the function steps with stepper()"
    fit.add_argument("--no-step-weights", action="store_true", help=summary)
    _add_output(fit, "write the fitted config to this YAML file instead")

    summary = "print the file format's JSON Schema, for editors"
    _add_output(command("schema", "listings:schema", summary, "-o schedreg.schema.json"))

    importer = command(
        "import",
        "imports:convert",
        "convert another tool's config to an experiment",
        "scheduler_config.json --steps 30 -o experiment.yaml",
        "models/FLUX.1-dev --steps 28 --seq-len 4096",
    )
    importer.add_argument(
        "source", metavar="SOURCE", help="a file, a model's folder, hf://ORG/MODEL, or -"
    )
    importer.add_argument("--steps", type=int, metavar="N", help="also give N sampling levels")
    importer.add_argument("--seq-len", type=int, metavar="L", help="image tokens, as for Flux")
    importer.add_argument("--pipeline", metavar="NAME", help="diffusers' pipeline class, or none")
    importer.add_argument("--scheduler", metavar="NAME", help="the class of a block that has none")
    _add_key(importer)
    _add_output(importer)
    return root


def _add_plugin(parser: ArgumentParser, destination: str) -> None:
    parser.add_argument(
        "--plugin",
        dest=destination,
        action="append",
        default=[],
        metavar="P",
        help="also load this module or .py file; repeatable",
    )


def _add_key(parser: ArgumentParser) -> None:
    parser.add_argument("--key", metavar="K", help="read only this dotted part of a larger file")


def _add_output(parser: ArgumentParser, summary: str = "write to FILE instead") -> None:
    parser.add_argument("-o", "--output", metavar="FILE", help=summary)
