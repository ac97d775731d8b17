"""The `pipelinelab` command."""

import argparse
import json
import os
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from pipelinelab import _course

# Tornado's own limit of 10 MB would drop the connection when a phone's photograph is uploaded.
_TORNADO = "tornado_settings={'websocket_max_message_size': 256_000_000}"


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    if arguments[:1] == ["present"]:
        _present(arguments[1:])
    else:
        _open(arguments)


def _open(arguments: list[str]) -> None:
    about = "Copy the course into FOLDER, never overwriting a file, and open it. See also: pipelinelab present --help"
    parser = _parser("pipelinelab", about, "JupyterLab")
    parser.add_argument(
        "folder", nargs="?", default="pipelinelab-course", metavar="FOLDER", help="default: %(default)s"
    )
    parser.add_argument("--copy-only", action="store_true", help="do not start JupyterLab")
    options, passed_on = parser.parse_known_args(arguments)
    folder = Path(options.folder).expanduser().resolve()
    try:
        kept = _course.copy_to(folder)
    except OSError as error:
        reason = "it is a file, not a folder" if folder.is_file() else error.strerror
        sys.exit(f"Cannot copy the course into {folder}: {reason}.")
    print(f"The course is in {folder}", flush=True)
    if kept:
        print(f"Kept {len(kept)} of your notebooks unchanged. For a fresh copy of one, rename it and run this again.")
    if options.copy_only:
        return
    _require("jupyterlab")
    from jupyterlab.labapp import LabApp

    os.chdir(folder)
    as_root = ["--allow-root"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []  # As in a container.
    first = _course.notebooks()[0].name
    settings = [f"--ServerApp.root_dir={folder}", f"--LabApp.default_url=/lab/tree/{first}", f"--ServerApp.{_TORNADO}"]
    LabApp.launch_instance([*settings, *as_root, *_common(options), *passed_on])


def _present(arguments: list[str]) -> None:
    parser = _parser("pipelinelab present", "Serve the lessons' widgets as one page without code.", "Voilà")
    by_number = {int(path.name[:2]): path for path in _course.notebooks()}
    parser.add_argument("lessons", nargs="*", type=int, metavar="LESSON", help="lesson numbers; default: all")
    parser.add_argument("--ip", default="127.0.0.1", help="default: %(default)s, which is this computer only")
    options, passed_on = parser.parse_known_args(arguments)
    if unknown := [number for number in options.lessons if number not in by_number]:
        parser.error(f"there is no lesson {unknown[0]}; they run from {min(by_number)} to {max(by_number)}")
    _require("voila")
    from voila.app import Voila

    with tempfile.TemporaryDirectory(prefix="pipelinelab-", ignore_cleanup_errors=True) as folder:
        page = Path(folder, "pipelinelab.ipynb")
        chosen = [by_number[number] for number in options.lessons or by_number]
        page.write_text(json.dumps(_course.presentation(chosen)), encoding="utf-8")
        # Cell by cell. Sent all at once, the last widgets can reach a busy browser too late: "model not found".
        settings = [f"--Voila.ip={options.ip}", f"--Voila.{_TORNADO}", "--progressive_rendering=True"]
        Voila.launch_instance([str(page), *settings, *_common(options), *passed_on])


def _parser(name: str, about: str, server: str) -> argparse.ArgumentParser:
    epilog = f"Other options, written as --name=value, go to {server}."
    parser = argparse.ArgumentParser(name, description=about, epilog=epilog, allow_abbrev=False)
    parser.add_argument("--port", type=int, help="the port to serve on")
    parser.add_argument("--no-browser", action="store_true", help="print the address, and open no browser")
    return parser


def _common(options: argparse.Namespace) -> list[str]:
    return [f"--port={options.port}"] * (options.port is not None) + ["--no-browser"] * options.no_browser


def _require(package: str) -> None:
    if not find_spec(package):
        sys.exit(f'This needs {package}, which is not installed. Run: "{sys.executable}" -m pip install {package}')
