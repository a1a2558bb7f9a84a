import pytest

from schedreg._importers.detection import import_location
from schedreg._importers.toolkit import Request


@pytest.fixture
def read(write):
    """Import text as a file."""

    def import_text(text, **options):
        return import_location(str(write(text, "their.yaml")), Request(**options))

    return import_text
