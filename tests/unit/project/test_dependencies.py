import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from support import ROOT

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PROJECT = PYPROJECT["project"]


def iter_imported_modules():
    for package in PYPROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]:
        for path in (ROOT / package).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.Import):
                    yield from (alias.name.partition(".")[0] for alias in node.names)
                elif isinstance(node, ast.ImportFrom):
                    yield node.module.partition(".")[0]


def test_every_imported_library_is_declared():
    extras = PROJECT["optional-dependencies"]
    runtime_extras = extras.keys() - {"dev", "benchmarks"}
    requirements = PROJECT["dependencies"] + [r for name in runtime_extras for r in extras[name]]
    declared = {canonicalize_name(Requirement(requirement).name) for requirement in requirements}
    distributions = packages_distributions()

    undeclared = {
        module
        for module in set(iter_imported_modules()) - sys.stdlib_module_names
        if not module.startswith("protorad")
        and declared.isdisjoint(map(canonicalize_name, distributions[module]))
    }

    assert undeclared == set()


def test_python_version_is_consistent():
    version = (ROOT / ".python-version").read_text().strip()
    assert version in SpecifierSet(PROJECT["requires-python"])
    assert PYPROJECT["tool"]["mypy"]["python_version"] == version
    assert PYPROJECT["tool"]["ruff"]["target-version"] == f"py{version.replace('.', '')}"
    assert f"FROM python:{version}-" in (ROOT / "infra/Dockerfile").read_text()
