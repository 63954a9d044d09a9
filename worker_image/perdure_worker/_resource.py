"""The standard library's `resource`, loaded so that a step's code can have a `resource.py` of its own."""

import importlib.machinery
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import resource as resource
else:
    _spec = importlib.machinery.BuiltinImporter.find_spec("resource") or importlib.machinery.PathFinder.find_spec(
        "resource", [folder for folder in sys.path if folder.endswith("lib-dynload")]
    )
    _spec.loader.exec_module(resource := _spec.loader.create_module(_spec))
