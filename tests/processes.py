"""Find every process that a test started, even one whose parent has gone."""

import os
import subprocess
import sys
import textwrap
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parent.parent


@contextmanager
def nothing_left_behind(patience=0.0):
    """Yields a function that lists the processes started inside the block. At the end there must be none."""
    mark, me = f"PIPELINELAB_TEST_{uuid.uuid4().hex}".upper(), psutil.Process()
    before = set(me.children(recursive=True))

    def started():
        found = set(me.children(recursive=True)) - before
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process != me and mark in process.environ():
                    found.add(process)
        return list(found)

    os.environ[mark] = "1"
    try:
        yield started
    finally:
        del os.environ[mark]
    deadline = time.monotonic() + patience
    while started() and time.monotonic() < deadline:
        time.sleep(0.1)
    assert started() == []


def start_script(folder, source):
    """Start `source` as the script `train.py`, in `folder`."""
    (folder / "train.py").write_text(textwrap.dedent(source), encoding="utf-8")
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "train.py"], cwd=folder, env=environment, **pipes)


def run_script(folder, source):
    """The lines that a script prints."""
    script = start_script(folder, source)
    stdout, stderr = script.communicate(timeout=300)
    assert script.returncode == 0, stderr
    return stdout.splitlines()
