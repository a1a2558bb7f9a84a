"""The code against docs/architecture.md."""

import ast
import re
from graphlib import TopologicalSorter

import schedreg
from tests.support import ROOT, python

PACKAGE = ROOT / "schedreg"
PAGE = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}
ROWS = re.findall(r"^\| (\d+) \| `(\w+)(?:/|\.py)` \| (.*) \|$", PAGE, re.M)
LAYERS = {part: int(layer) for layer, part, _ in ROWS}


def imports_in(path):
    """Each (module, name) that a file imports, in functions and for type checkers too."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from ((alias.name, None) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from ((node.module, alias.name) for alias in node.names)


HOMES = {name: home for home, name in imports_in(PACKAGE / "__init__.pyi")}


def needs(module):
    """The modules behind a module's imports. A public name counts as the module that has it."""
    for source, name in imports_in(MODULES[module]):
        if f"{source}.{name}" in MODULES:
            yield f"{source}.{name}"
        elif source in MODULES:
            yield HOMES.get(name, source) if source == "schedreg" else source


def part_of(module):
    return f"{module}.__init__".split(".")[1]


def test_there_is_no_cycle():
    graph = {module: set(needs(module)) for module in MODULES}
    assert set(TopologicalSorter(graph).static_order()) == set(MODULES)


def test_imports_run_down_the_documented_layers():
    assert set(LAYERS) == set(map(part_of, MODULES))
    upwards = [
        (module, needed)
        for module in MODULES
        for needed in needs(module)
        if part_of(needed) != part_of(module) and LAYERS[part_of(needed)] >= LAYERS[part_of(module)]
    ]
    assert upwards == []


def test_the_page_names_only_files_that_exist():
    for _, part, text in ROWS:
        for file in re.findall(r"`(\w+\.pyi?)`", text):
            assert (PACKAGE / part / file).exists() or (PACKAGE / file).exists(), file
    for path in re.findall(r"`([\w.]+/[\w./]*)`", PAGE):
        assert (PACKAGE / path).exists() or (ROOT / path).exists(), path


def test_few_modules_lie_loose_and_tests_mirror_the_folders():
    assert len(list(PACKAGE.glob("*.py*"))) <= 10
    ours, mirrors = (
        {path.parent.name.lstrip("_") for end in ("py", "yaml") for path in top.glob(f"*/*.{end}")}
        for top in (PACKAGE, ROOT / "tests")
    )
    assert mirrors - {"data"} <= ours


def test_built_ins_use_only_the_public_plugin_api():
    families = ("schedreg.schedules", "schedreg.transforms")
    files = [path for module, path in MODULES.items() if module.startswith(families)]
    used = {source for path in files for source, _ in imports_in(path) if source in MODULES}
    public = {"schedreg", "schedreg.maths", "schedreg.checks"}
    assert {name for name in used if not name.startswith(families)} == public


def test_every_name_of_the_stub_loads_by_itself():
    assert set(dir(schedreg)) == {*HOMES, "__version__"}
    assert all(getattr(schedreg, name) is not None for name in HOMES)


def test_a_star_import_does_not_hide_the_real_diffusers():
    code = "from schedreg import *; print('build' in dir(), 'diffusers' in dir())"
    assert python("-c", code).out == "True False\n"
