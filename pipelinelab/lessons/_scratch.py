"""Somewhere for a lesson's files, so that none lands among a learner's own."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path


def scratch(name: str) -> Path:
    """A temporary folder: the same one for the same name, until it goes when Python exits."""
    folder = _root() / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@cache
def _root() -> Path:
    folder = tempfile.mkdtemp(prefix="pipelinelab-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
