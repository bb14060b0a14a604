"""Each folder of the package imports only what its `__init__.py` says that it may."""

import ast
from pathlib import Path

import pytest

import morgan

PACKAGE = Path(morgan.__file__).parent
MAY_IMPORT = {
    "tables": set(),
    "training": set(),
    "datasets": {"tables"},
    "core": {"tables"},
    "paper": {"tables", "core", "training"},
    "masked": {"tables", "core", "training"},
    "analysis": {"tables", "core", "paper", "masked"},
    "experiments": {"tables", "core", "masked"},
    "publishing": {"tables", "datasets"},
}


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_run_one_way(folder):
    nodes = [node for path in (PACKAGE / folder).glob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))]
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    assert {name.split(".")[1] for name in modules if name.startswith("morgan.")} <= {folder, *MAY_IMPORT[folder]}
    assert not {name for name in modules if name.startswith("helpers")}


def test_every_module_has_a_folder():
    assert {path.stem for path in PACKAGE.glob("*.py")} == {"__init__", "__main__", "cli", "metrics"}
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(MAY_IMPORT)
