"""Finds features: a folder may have `routes.py` with `router`, and `jobs.py` with `JOBS`."""

import pkgutil
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import truetally_server


def collect(module: str, attribute: str) -> list[Any]:
    folders = [
        found.name for found in pkgutil.iter_modules(truetally_server.__path__) if found.ispkg
    ]
    names = [f"truetally_server.{folder}.{module}" for folder in folders]
    return [getattr(import_module(name), attribute) for name in names if find_spec(name)]
