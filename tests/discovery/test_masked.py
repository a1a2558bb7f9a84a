"""The masked diffusion plugin, as a package of its own."""

import ast
import json
import re
import shutil

import pytest

import schedreg
from tests.support import ROOT, python

PROJECT = ROOT / "plugins" / "schedreg-masked"
SOURCES = sorted((PROJECT / "schedreg_masked").glob("*.py"))


def test_it_passes_its_own_tests(masked_site):
    options = ("-q", "-p", "no:cacheprovider")
    result = python("-m", "pytest", *options, PROJECT, path=[masked_site], cwd=masked_site)
    assert result.status == 0, result.out


def test_its_readme_runs_as_shown(masked_site, tmp_path):
    """But for the loops, which need torch."""
    text = (PROJECT / "README.md").read_text(encoding="utf-8")
    (tmp_path / "README.md").write_text(text.replace("```python", "```text"), encoding="utf-8")
    shutil.copytree(masked_site, tmp_path / "site")
    code = "import pathlib, tests.manual; print(tests.manual.run_page(pathlib.Path('README.md')))"
    assert python("-c", code, path=[masked_site, ROOT], cwd=tmp_path) == (0, "3\n", "")


def test_it_uses_only_what_the_manual_shows():
    manual = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    shown = set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`[^`]+`", manual, re.S))))
    modules, names, members = set(), set(), set()
    for node in (node for path in SOURCES for node in ast.walk(ast.parse(path.read_bytes()))):
        if isinstance(node, ast.Import):
            modules |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            modules.add(node.module)
            names |= {alias.name for alias in node.names if node.module == "schedreg"}
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value) == "schedreg":
            names.add(node.attr)
        elif isinstance(node, ast.Attribute | ast.FunctionDef):
            members.add(node.attr if isinstance(node, ast.Attribute) else node.name)
    assert {name for name in modules if name.partition(".")[0] == "schedreg"} == {"schedreg"}
    assert "TransformConfig" in names
    assert names <= set(dir(schedreg))
    inherited = {*dir(schedreg.TransformConfig), *dir(schedreg.WeightingConfig)}
    assert (names | members & inherited) - shown == set()


def test_the_core_never_names_it():
    files = [path for path in (ROOT / "schedreg").rglob("*") if path.suffix in (".py", ".yaml")]
    its_names = re.compile(rb"schedreg.masked|masked\.\w|unmask_counts|whole_tokens|cosine_warp")
    assert len(files) > 100
    assert [path.name for path in files if its_names.search(path.read_bytes())] == []


@pytest.fixture
def locked(masked_site, write):
    config = write("{use: llada, steps: 4, length: 10}")
    assert python("-m", "schedreg", "lock", config, path=[masked_site]).status == 0
    return config


def test_a_lock_sees_a_count_that_changes_alone(masked_site, locked, tmp_path):
    check = ("-B", "-m", "schedreg", "check", "--locked", locked)
    assert python(*check, path=[masked_site]).status == 0
    site = shutil.copytree(masked_site, tmp_path / "changed")
    module = site / "schedreg_masked" / "whole_tokens.py"
    counts = "_drops(self._masked(values))"
    module.write_text(module.read_text().replace(counts, f"{counts}[::-1]"))
    status, out, _ = python(*check, path=[site])
    assert status == 1
    assert "unmask_counts: 4 of 4 differ" in out
    assert "values" not in out


def test_a_lock_keeps_the_counts_without_the_plugin(locked):
    lock = locked.with_name("exp.lock.json")
    assert schedreg.build(lock).columns["unmask_counts"].tolist() == [3, 3, 2, 2]
    (record,) = json.loads(lock.read_text())["schedules"].values()
    assert record["packages"]["masked.whole_tokens"]["package"] == "schedreg-masked"
