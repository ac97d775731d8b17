"""Run notebooks and store their outputs: python tools/regenerate.py [NOTEBOOK ...]"""

import sys
import tempfile
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient

COURSE = Path(__file__).resolve().parent.parent / "notebooks"
WIDGET_MIME = "application/vnd.jupyter.widget-view+json"
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}


def regenerate(path: Path) -> None:
    """The file is rewritten only if every cell ran."""
    notebook = nbformat.read(path, as_version=4)
    with tempfile.TemporaryDirectory() as folder:
        client = NotebookClient(notebook, timeout=600, kernel_name="python3", coalesce_streams=True)
        client.record_timing = client.store_widget_state = False
        client.execute(cwd=folder)
    notebook.metadata = nbformat.from_dict(METADATA)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            # A stored widget would open as "model not found", so only its still is kept.
            for output in cell.outputs:
                output.get("data", {}).pop(WIDGET_MIME, None)
            cell.outputs = [output for output in cell.outputs if output.get("data") != {}]  # Spent progress lines.
    path.write_text(nbformat.writes(notebook) + "\n", encoding="utf-8", newline="\n")


if __name__ == "__main__":
    for notebook_path in [Path(name) for name in sys.argv[1:]] or sorted(COURSE.glob("*.ipynb")):
        started = time.monotonic()
        regenerate(notebook_path)
        print(f"{notebook_path.name}: {time.monotonic() - started:.0f} s, {notebook_path.stat().st_size / 1e6:.2f} MB")
