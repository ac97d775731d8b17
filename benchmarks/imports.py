"""What importing pipelinelab adds to importing torchvision: python -m benchmarks.imports"""

import statistics
import subprocess
import sys

SCRIPT = """
import time
start = time.perf_counter()
import torchvision
middle = time.perf_counter()
{}
print(middle - start, time.perf_counter() - middle)
"""
STATEMENTS = [
    "import pipelinelab",
    "from pipelinelab import trace, check, compare, Recipe, SquarePad, samples",
    "from pipelinelab import explore",
]

if __name__ == "__main__":
    for statement in STATEMENTS:
        runs = [subprocess.check_output([sys.executable, "-c", SCRIPT.format(statement)]).split() for _ in range(5)]
        theirs, ours = (statistics.median(map(float, column)) for column in zip(*runs, strict=True))
        print(f"{statement:76} {ours:.3f} s, {ours / theirs:.1%} of torchvision's {theirs:.1f} s")
