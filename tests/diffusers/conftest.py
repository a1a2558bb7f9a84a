import sys

import pytest

# Helpers, which the search for doctests would import even where there is no torch.
collect_ignore = ["gaussian.py", "stubs.py", "tiny.py"]


@pytest.fixture(autouse=True)
def _quiet_diffusers():
    if (diffusers := sys.modules.get("diffusers")) is None:
        return

    diffusers.logging.set_verbosity_error()
    diffusers.logging.disable_progress_bar()
