"""What the package declares against what it needs."""

import ast
import re
import sys

from tests.support import ROOT

OPTIONAL = {"diffusers", "huggingface_hub", "jax", "matplotlib", "torch"}


def requirements(project):
    text = (project / "pyproject.toml").read_text(encoding="utf-8")
    listed = re.search(r"^dependencies = \[(.*?)\]", text, re.M | re.S)[1]
    return dict(re.findall(r'"([\w-]+)([^"]*)"', listed))


def test_every_import_is_declared():
    imported = set()
    for path in (ROOT / "schedreg").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module)
    packages = {name.partition(".")[0] for name in imported} - sys.stdlib_module_names
    declared = {name.replace("-", "_").replace("PyYAML", "yaml") for name in requirements(ROOT)}
    assert packages - OPTIONAL - {"schedreg"} == declared


def test_the_floors_force_no_needless_upgrade():
    floors = {"pluggy": ">=1.0", "PyYAML": ">=6.0", "uniplot": ">=0.21.1", "scipy": ">=1.12"}
    assert floors.items() <= requirements(ROOT).items()


def test_plugin_templates_ask_no_index_for_schedreg():
    assert "schedreg" not in requirements(ROOT / "plugins" / "schedreg-example")
    tutorial = (ROOT / "docs" / "plugins.md").read_text(encoding="utf-8")
    assert not re.search(r'dependencies = .*"schedreg"', tutorial)
