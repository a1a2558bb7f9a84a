"""Which importer reads a file.

Each importer is a module that has `recognises(block, request)` and `read(block, request)`.
"""

from typing import Protocol

from schedreg._importers import bare_blocks, hydra, k_diffusion, ldm, monai, unreadable
from schedreg._importers.diffusers import locations
from schedreg._importers.toolkit import Block, Imported, Request
from schedreg._stored.disk import read_file
from schedreg._text.document import Document
from schedreg._text.nodes import MAX_DEPTH, Node
from schedreg.errors import ConfigError, dotted, listing


class Format(Protocol):
    def recognises(self, block: Block, request: Request) -> bool: ...
    def read(self, block: Block, request: Request) -> Imported: ...


# The first that recognises a block reads it, so no other tool's block passes for diffusers'.
_OTHER_TOOLS: tuple[Format, ...] = (unreadable, monai, ldm, k_diffusion)
_FORMATS: tuple[Format, ...] = (*_OTHER_TOOLS, hydra)


def import_location(location: str, request: Request) -> Imported:
    """Import a file, a model's folder or `hf://ORG/MODEL`."""
    if not locations.is_model(location):
        return import_or_refuse(Document(read_file(location), location), request)
    if request.key:
        raise ConfigError.at(location, "is a whole model, and --key picks a part of one file")
    return locations.import_path(location, request.validated())


def import_or_refuse(document: Document, request: Request) -> Imported:
    if (imported := import_document(document, request)) is None:
        under = f" under {request.key}" if request.key else ""
        raise ConfigError.at(
            document.source,
            f"holds no scheduler{under} that schedreg can import; it reads those of diffusers, "
            "LDM, k-diffusion and MONAI. For diffusers' settings alone, give --key and --scheduler",
        )
    return imported


def import_document(document: Document, request: Request) -> Imported | None:
    """None if no other tool's schedule is in it."""
    start = Block.at(document, request.key)
    found = _find(start, request, set())
    if not found and bare_blocks.is_pointed_at(start, request):
        found = [(start, bare_blocks)]
    if not found:
        return None
    request = request.validated()
    (block, reader), *others = found
    if others:
        keys = listing(dotted(each.path) for each, _ in found)
        raise ConfigError.at(document.source, f"holds several schedulers; pick with --key: {keys}")
    with block.locating():
        imported = reader.read(block, request)
        if reader in _OTHER_TOOLS and (request.pipeline or request.scheduler):
            hint = "leave out pipeline and scheduler, which name diffusers' classes"
            raise ConfigError(f"this is {imported.origin}; {hint}")
        return imported.validated() if reader in _OTHER_TOOLS else imported


def _find(block: Block, request: Request, seen: set[Node]) -> list[tuple[Block, Format]]:
    """The outermost blocks that name their tool, and the innermost that do not."""
    if block.node in seen or len(block.path) > MAX_DEPTH:  # both come of aliases
        return []
    seen.add(block.node)
    for reader in _FORMATS:
        if reader.recognises(block, request):
            return [(block, reader)]
    inner = [each for child in block.children() for each in _find(child, request, seen)]
    return inner or ([(block, bare_blocks)] if bare_blocks.recognises(block, request) else [])
