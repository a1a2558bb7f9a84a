import pytest

from schedreg._files.imported import Request
from schedreg._importers import import_location


@pytest.fixture
def read(write):
    """Import text as a file."""

    def import_text(text, **options):
        return import_location(str(write(text, "their.yaml")), Request(**options))

    return import_text
