"""Other tools' files, a module to a format."""

from schedreg._files.disk import read_file
from schedreg._files.imported import Imported, Request
from schedreg._text.document import Document
from schedreg.diffusers import importing
from schedreg.errors import ConfigError


def import_location(location: str, request: Request) -> Imported:
    """Import a file, a model's folder or `hf://ORG/MODEL`."""
    return import_or_refuse(Document(read_file(location), location), request)


def import_or_refuse(document: Document, request: Request) -> Imported:
    if (imported := import_document(document, request)) is None:
        raise ConfigError.at(document.source, "holds no scheduler that schedreg can import")
    return imported


def import_document(document: Document, request: Request) -> Imported | None:
    """None if no other tool's schedule is in it."""
    node, path = document.select(request.key)
    if not (node.is_mapping and {"_class_name", "_target_"} & set(document.members(node, path))):
        return None
    return importing.import_document(document, request.steps, request.seq_len, request.key)
