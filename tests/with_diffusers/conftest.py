import pytest


@pytest.fixture(autouse=True)
def _quiet_diffusers():
    import diffusers

    diffusers.logging.set_verbosity_error()
    diffusers.logging.disable_progress_bar()
