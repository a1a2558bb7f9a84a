import re
import runpy

import pytest

from tests.manual import run_page
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WITHOUT_EXAMPLES = ("architecture", "glossary", "speed")
NEEDS_TORCH = ("integrations", "diffusers", "fitting", "training")


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.stem not in WITHOUT_EXAMPLES + NEEDS_TORCH],
    ids=lambda page: page.stem,
)
def test_every_example_runs_as_shown(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    assert run_page(page) > 0


def test_the_reference_page_is_current():
    generated = runpy.run_path(str(ROOT / "docs" / "generate.py"))["reference_page"]()
    written = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert written == generated, "run `python docs/generate.py`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)
    for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            names = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert anchor in names or names.count(anchor.removesuffix("-1")) > 1
