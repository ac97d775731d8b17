"""Time and peak memory of each notebook, with its workers, on one core (Linux): python -m benchmarks.memory

Run it in the environment of environment.yml, which is Binder's. The baseline is a kernel that only imports torchvision.
"""

import tempfile
import threading
import time
from contextlib import suppress

import nbformat
import psutil
from nbclient import NotebookClient

from pipelinelab._course import notebooks


def measure(notebook: nbformat.NotebookNode) -> tuple[float, float]:
    """Seconds, and the peak in MB of resident memory summed over the kernel and all that it starts."""
    peak, done = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not done.wait(0.05):
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in psutil.Process().children(recursive=True)))

    threading.Thread(target=watch, daemon=True).start()
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        NotebookClient(notebook, timeout=600, kernel_name="python3").execute(cwd=folder)
    done.set()
    return time.monotonic() - started, peak / 1e6


if __name__ == "__main__":
    psutil.Process().cpu_affinity(psutil.Process().cpu_affinity()[:1])
    seconds, base = measure(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("import torchvision")]))
    print(f"{'baseline: import torchvision':32} {seconds:4.0f} s {base:5.0f} MB")
    for path in notebooks():
        seconds, peak = measure(nbformat.read(path, as_version=4))
        print(f"{path.stem:32} {seconds:4.0f} s {peak:5.0f} MB  {peak / base:.2f}× the baseline", flush=True)
