import pytest

from tests.manual import run_page
from tests.support import ROOT

diffusers = pytest.importorskip("diffusers")
tiny = pytest.importorskip("tests.diffusers.tiny")


@pytest.mark.parametrize("page", ["diffusers", "fitting", "integrations"])
def test_the_recipes_run_as_shown(page, tmp_path, monkeypatch):
    if page == "integrations":
        pytest.importorskip("jax")
    monkeypatch.chdir(tmp_path)
    pipe = tiny.unconditional(diffusers.DDPMScheduler())
    monkeypatch.setattr(diffusers.DDPMPipeline, "from_pretrained", lambda _: pipe)  # no download
    assert run_page(ROOT / "docs" / f"{page}.md") > 0
