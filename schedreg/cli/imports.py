"""The command that converts another tool's file."""

import sys
from argparse import Namespace

from schedreg._importers.detection import import_location, import_or_refuse
from schedreg._importers.toolkit import Request
from schedreg._stored.destination import unless_result
from schedreg._stored.disk import read_stream
from schedreg._text.document import Document
from schedreg.cli.output import emit
from schedreg.cli.terminal import FINE


def convert(arguments: Namespace) -> int:
    request = Request(*(getattr(arguments, name) for name in Request._fields))
    if arguments.source == "-":
        document = Document(read_stream(sys.stdin.buffer, "<stdin>"), "<stdin>")
        imported = import_or_refuse(document, request)
    else:
        imported = import_location(arguments.source, request)
    emit([imported.to_yaml().encode()], arguments.output, unless_result(".yaml", ".yml"))
    return FINE
