"""How soon `check` finds the one odd file in a folder: python -m benchmarks.folder_scan [FILES [MORE_FILES]]

The folder holds JPEG photographs of 50 sizes around 375×500, and one grey file. The baseline is one epoch over it
with two workers. Both read from the operating system's cache. The larger folder shows how time and memory grow.
"""

import io
import os
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import psutil
from torch.utils.data import DataLoader
from torchvision import transforms as T
from torchvision.datasets import ImageFolder

from benchmarks._setting import MEAN, STD
from pipelinelab import check, samples

PIPELINE = T.Compose([T.RandomResizedCrop(224), T.RandomHorizontalFlip(), T.ToTensor(), T.Normalize(MEAN, STD)])
SIZES = [(400 + 20 * (at % 10), 335 + 20 * (at // 10)) for at in range(50)]
COPIED = 5_000  # Later files are hard links to these, to spare the disk.


def fill(root: Path, count: int) -> str:
    """Write the folder, and return the odd file's name."""
    encoded = []
    for at, size in enumerate(SIZES):
        stream = io.BytesIO()
        samples.photo(("chelsea", "coffee", "astronaut", "rocket")[at % 4]).resize(size).save(
            stream, "jpeg", quality=90
        )
        encoded.append(stream.getvalue())
    paths = [root / f"class{at % 10}" / f"{at:06}.jpg" for at in range(count)]
    for at, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        if at < COPIED:
            path.write_bytes(encoded[at // 10 % len(SIZES)])
        else:
            os.link(paths[at % COPIED], path)
    odd = paths[count * 2 // 3]
    odd.unlink()
    samples.photo("camera").resize(SIZES[0]).save(odd)
    return odd.name


def find(root: Path, odd: str) -> None:
    (finding,) = check(PIPELINE, root).findings
    assert odd in finding.message, finding


def clear(root: Path) -> None:
    assert check(ImageFolder(root, PIPELINE)).ok  # It converts every file to RGB, so the grey one is no fault.


def epoch(root: Path) -> None:
    for _ in DataLoader(ImageFolder(root, PIPELINE), batch_size=64, num_workers=2):
        pass


def seconds(work: Callable[[], None], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def growth(work: Callable[[], None]) -> float:
    """The most that resident memory rises while `work` runs, in MB."""
    process, worker = psutil.Process(), threading.Thread(target=work)
    start = peak = process.memory_info().rss
    worker.start()
    while worker.is_alive():
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.005)
    return (peak - start) / 1e6


def main(count: int = 5_000, more: int = 50_000) -> None:
    with tempfile.TemporaryDirectory() as name:
        small, large = Path(name, "small"), Path(name, "large")
        find_small, find_large = partial(find, small, fill(small, count)), partial(find, large, fill(large, more))
        memory = growth(find_large)  # First, while no earlier run has left freed memory to reuse.
        ours, as_dataset, ours_large = seconds(find_small), seconds(partial(clear, small)), seconds(find_large)
        theirs = seconds(partial(epoch, small))
    print(f"{count:,} files, an epoch with two workers: {theirs:.2f} s")
    print(f"{count:,} files, check(pipeline, folder):   {ours:.2f} s, {theirs / ours:.1f}× sooner")
    print(f"{count:,} files, check(ImageFolder(...)):   {as_dataset:.2f} s, {theirs / as_dataset:.1f}× sooner")
    print(f"{more:,} files, check(pipeline, folder):  {ours_large:.2f} s, {ours_large / ours:.1f}× the time")
    print(f"{more:,} files, memory at its peak:       {memory:.0f} MB more")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
