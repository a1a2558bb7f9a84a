import shutil

import pytest

from tests.support import ROOT, pip_install


@pytest.fixture(scope="session")
def masked_site(tmp_path_factory):
    """A folder with the masked plugin installed. Only new interpreters get it on their path."""
    folder = tmp_path_factory.mktemp("masked")
    project = shutil.copytree(ROOT / "plugins" / "schedreg-masked", folder / "project")
    pip_install(folder / "site", project)
    return folder / "site"
