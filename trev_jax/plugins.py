"""Loading a user's own method or network, named as `file.py:name` or `package.module:name`."""

import importlib.util
import pkgutil
import sys
from pathlib import Path
from types import ModuleType
from typing import Any


def load(reference: str) -> Any:
    """The object that `reference` names."""
    source, _, name = reference.rpartition(":")
    try:
        if source.endswith(".py"):
            return getattr(import_file(Path(source)), name)
        return pkgutil.resolve_name(reference)
    except (AttributeError, ImportError, OSError) as error:
        raise ValueError(f"Cannot load {reference!r}: {error}") from None


def import_file(path: Path) -> ModuleType:
    """Runs a Python file as a module, under a name that is its own."""
    name = f"trev_jax_file_{path.resolve().as_posix().encode().hex()}"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ValueError(f"{path} is not a Python file.")
    # Dataclasses, and so Flax modules, look their module up while they are being defined.
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
