"""Collects the source text of a module and of the user's other modules that it imports.

The imports are read from the syntax tree. Watching `sys.modules` would miss those inside functions
and those of modules that are already loaded, and `modulefinder` fails on namespace packages.
"""

import ast
import functools
import importlib.util
import site
import sys
import sysconfig
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from pathlib import Path

from transforms.core.project import PACKAGE_NAMES, PROJECT_ROOT


def collect_module_sources(module_name: str) -> dict[str, bytes]:
    """Reads a module, its parent packages and their transitive imports.

    Installed libraries are omitted, except for the top-level package of `module_name` itself.

    Args:
        module_name: The dotted name of an importable module.

    Returns:
        The source text by path relative to the import root, sorted by path.
    """
    root_package = module_name.partition(".")[0]
    sources: dict[str, bytes] = {}
    pending_names = [module_name]
    while pending_names:
        for spec in _find_user_module_specs(pending_names.pop(), root_package):
            is_package = spec.parent == spec.name
            relative_path = spec.name.replace(".", "/") + ("/__init__.py" if is_package else ".py")
            if spec.origin and spec.origin.endswith(".py") and relative_path not in sources:
                sources[relative_path] = Path(spec.origin).read_bytes()
                pending_names += _list_imported_names(sources[relative_path], spec.parent)
    return dict(sorted(sources.items()))


def get_module_name(relative_path: str) -> str:
    """Returns the dotted module name for a path that `collect_module_sources` returned."""
    return relative_path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def is_library_module(module_name: str, root_package: str) -> bool:
    """Returns whether an imported module belongs to Python, this project or an installed library.

    Args:
        module_name: The dotted name of the module.
        root_package: A top-level package that counts as the user's even if it is installed.
    """
    package = module_name.partition(".")[0]
    if package in sys.stdlib_module_names:
        return True
    module = sys.modules.get(module_name) or sys.modules.get(package)
    path = getattr(module, "__file__", None) or ""
    # The user's repository may have a package of the same name, such as `pipelines`.
    if package in PACKAGE_NAMES and Path(path).is_relative_to(PROJECT_ROOT / package):
        return True
    is_installed = path.startswith(_list_library_directories())
    return is_installed and package not in (root_package, "__main__")


@functools.cache
def _list_library_directories() -> tuple[str, ...]:
    return *site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")


def _find_user_module_specs(dotted_name: str, root_package: str) -> Iterator[ModuleSpec]:
    """Yields the specs of `a`, `a.b`, `a.b.c`, up to the first that is not a user's module."""
    parts = dotted_name.split(".")
    if parts[0] in PACKAGE_NAMES:  # Workers have these, even if the launcher runs a checkout.
        return
    library_directories = _list_library_directories()
    for part_count in range(1, len(parts) + 1):
        try:
            spec = importlib.util.find_spec(".".join(parts[:part_count]))
        except (ImportError, ValueError):
            return  # The name is an attribute of a module.
        if spec is None:
            return
        if parts[0] != root_package and (spec.origin or "").startswith(library_directories):
            return
        yield spec


def _list_imported_names(source: bytes, package: str | None) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            relative_name = "." * node.level + (node.module or "")
            module_name = importlib.util.resolve_name(relative_name, package)
            yield from (f"{module_name}.{alias.name}" for alias in node.names)
