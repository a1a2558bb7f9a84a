"""The code against docs/architecture.md."""

import ast
import re
from collections import Counter, defaultdict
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


def test_files_are_short_and_their_names_are_their_own():
    lengths = {name: len(path.read_bytes().splitlines()) for name, path in MODULES.items()}
    assert [name for name, length in lengths.items() if length > 400] == []
    names = Counter(path.name for path in MODULES.values() if path.name != "__init__.py")
    assert [name for name, count in names.items() if count > 1] == []


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def nodes_in(path):
    return ast.walk(ast.parse(path.read_text(encoding="utf-8")))


def names_made_by(node):
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        yield node.name
    elif isinstance(getattr(node, "ctx", None), ast.Store):
        if isinstance(node, ast.Name):
            yield node.id
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self":
            yield node.attr


def foreign_private_uses(modules):
    """A subclass may use its own inherited members, through `self`."""
    makers = defaultdict(set)
    for module, path in modules.items():
        for node in nodes_in(path):
            for name in filter(is_private, names_made_by(node)):
                makers[name].add(part_of(module))
    for module, path in modules.items():
        for node in nodes_in(path):
            owners = makers.get(node.attr) if isinstance(node, ast.Attribute) else None
            if owners and part_of(module) not in owners and ast.unparse(node.value) != "self":
                yield module, node.attr
        for source, name in imports_in(path):
            is_foreign = source in modules and part_of(source) != part_of(module)
            if is_foreign and name and is_private(name):
                yield module, name


def test_no_private_member_is_used_from_another_folder(tmp_path):
    assert list(foreign_private_uses(MODULES)) == []
    (nosy := tmp_path / "nosy.py").write_text(
        "from schedreg.schedule import _read_only\nexperiment._sources"
    )
    found = foreign_private_uses(MODULES | {"schedreg.cli.nosy": nosy})
    assert {name for _, name in found} == {"_read_only", "_sources"}


def test_only_kinds_and_built_in_types_compare_a_kinds_name():
    def names_a_kind(node):
        words = {each.value for each in ast.walk(node) if isinstance(each, ast.Constant)}
        return "kind" in ast.unparse(node) and words & {"beta", "sigma", "flow", "training"}

    comparisons = [
        (module, ast.unparse(node))
        for module, path in MODULES.items()
        if part_of(module) not in ("_kinds", "schedules", "transforms", "training")
        for node in nodes_in(path)
        if isinstance(node, ast.Compare) and names_a_kind(node)
    ]
    assert comparisons == []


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
