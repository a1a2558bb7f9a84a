import ast
from graphlib import TopologicalSorter

import schedreg
from tests.support import ROOT

PACKAGE = ROOT / "schedreg"
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def imports_of(module):
    nodes = ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8")))
    for node in (node for node in nodes if isinstance(node, ast.ImportFrom)):
        for name in (alias.name for alias in node.names):
            if f"{node.module}.{name}" in MODULES:
                yield f"{node.module}.{name}"
            elif node.module in MODULES:
                yield node.module


def test_imports_run_one_way():
    graph = {module: set(imports_of(module)) for module in MODULES if module != "schedreg"}
    graph["schedreg.config"].remove("schedreg.registry")  # the default scope, imported lazily
    assert set(TopologicalSorter(graph).static_order()) == set(MODULES)


def test_built_ins_use_only_the_public_plugin_api():
    families = ("schedreg.schedules", "schedreg.transforms")
    used = {
        name for module in MODULES if module.startswith(families) for name in imports_of(module)
    }
    public = {"schedreg", "schedreg.maths", "schedreg.checks"}
    assert {name for name in used if not name.startswith(families)} == public


def test_editors_see_the_names_that_exist():
    nodes = ast.walk(ast.parse(MODULES["schedreg"].read_text(encoding="utf-8")))
    typed = {node.asname for node in nodes if isinstance(node, ast.alias) and node.asname}
    assert typed == set(dir(schedreg)) - {"__version__"}
    assert all(getattr(schedreg, name) is not None for name in typed)
