"""The course's notebooks as files: where they are, a learner's copy, and the page for the projector."""

import json
from pathlib import Path
from typing import Any


def notebooks() -> list[Path]:
    """A wheel carries them inside the package, and a checkout beside it."""
    package = Path(__file__).resolve().parent
    folder = package / "course" if (package / "course").is_dir() else package.parent / "notebooks"
    return sorted(folder.glob("[0-9][0-9]_*.ipynb"))


def copy_to(folder: Path) -> list[str]:
    """Copy each notebook that `folder` lacks, and return the names of those that were there already."""
    folder.mkdir(parents=True, exist_ok=True)
    kept = []
    for notebook in notebooks():
        content, copy = notebook.read_bytes(), folder / notebook.name
        try:
            stream = copy.open("xb")
        except FileExistsError:
            kept.append(notebook.name)
            continue
        try:
            with stream:
                stream.write(content)
        except BaseException:  # Half a notebook would never be replaced.
            copy.unlink()
            raise
    return kept


def presentation(chosen: list[Path]) -> dict[str, Any]:
    """One notebook that holds each lesson's title, and its cells that are tagged `imports` or `widget`."""
    cells: list[dict[str, Any]] = []
    links = []
    for path in chosen:
        lesson = json.loads(path.read_text(encoding="utf-8"))
        title = "".join(lesson["cells"][0]["source"]).splitlines()[0].removeprefix("# ")
        links.append(f"[{title}](#lesson-{path.name[:2]})")
        cells.append({"cell_type": "markdown", "source": f'<a id="lesson-{path.name[:2]}"></a>\n\n## {title}'})
        cells += [
            {"cell_type": "code", "source": cell["source"], "outputs": [], "execution_count": None}
            for cell in lesson["cells"]
            if {"imports", "widget"} & set(cell["metadata"].get("tags", ()))
        ]
    contents = {"cell_type": "markdown", "source": "# pipelinelab\n\n" + " · ".join(links)}
    cells = [cell | {"id": f"cell-{at}", "metadata": {}} for at, cell in enumerate([contents, *cells])]
    return {
        "cells": cells,
        "metadata": lesson["metadata"] | {"title": "pipelinelab"},
        "nbformat": 4,
        "nbformat_minor": 5,
    }
