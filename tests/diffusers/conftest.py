import sys

import pytest


@pytest.fixture(autouse=True)
def _quiet_diffusers():
    if (diffusers := sys.modules.get("diffusers")) is None:
        return

    diffusers.logging.set_verbosity_error()
    diffusers.logging.disable_progress_bar()
