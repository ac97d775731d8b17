"""Runs a pipeline on many samples and draws, and keeps the few runs that tell something new."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal

from pipelinelab.checks._evidence import Evidence, Sample, pictures
from pipelinelab.checks._live import judge
from pipelinelab.tracing._limits import LimitError
from pipelinelab.tracing._record import Trace
from pipelinelab.tracing._run import run
from pipelinelab.tracing._structure import Path, children, name_of, position, walk
from pipelinelab.tracing._values import size_in_bytes

_USUAL_SAMPLES, _SHAPES = 4, 4  # Kept even if nothing is wrong with them.
_DRAWS, _POLICY_DRAWS, _MOST_DRAWS = 16, 48, 200
_KEPT_BYTES, _WORK_BYTES = 80e6, 600e6  # Effort is counted in bytes, not seconds, so that a report is repeatable.


def gather(pipeline: Any, samples: Iterable[Sample], batch: Literal["needed", "unknown", "no"]) -> Evidence:
    """One run of each sample, then more draws on the kept ones until every step has had its turn."""
    keeper = _Keeper(Evidence(pipeline, {}, batch, draws=0))
    for seed, sample in enumerate(samples):
        keeper.consider(sample, seed, usual=seed < _USUAL_SAMPLES)
    evidence, kept = keeper.evidence, list(dict.fromkeys(keeper.evidence.samples.values()))
    steps = {path: node for path, node in walk(pipeline) if path and children(node) is None}
    first_seed, keeper.work = evidence.draws, 0
    evidence.inputs = evidence.draws
    for draw in range(_MOST_DRAWS if keeper.random else 0):
        crashes = all(each.error for each in evidence.runs)
        wanted = _POLICY_DRAWS if keeper.has_policy else _DRAWS
        if (draw >= wanted and (crashes or keeper.fired >= set(steps))) or (draw > 2 and keeper.work > _WORK_BYTES):
            break
        keeper.consider(kept[draw % len(kept)], first_seed + draw, usual=draw < _DRAWS)
    if not any(each.error for each in evidence.runs):
        unseen = [path for path in steps if not any(path[:depth] in keeper.fired for depth in range(1, len(path) + 1))]
        evidence.idle = [f"{position(path)} (`{name_of(steps[path])}`)" for path in unseen]
    return evidence


def run_sample(pipeline: Any, sample: Sample, seed: int) -> Trace:
    result = run(pipeline, sample.inputs, seed)
    if isinstance(result.error, LimitError):
        raise result.error
    for target in pictures(result._sources) if sample.is_mask else ():
        target.role = "mask"
    return result


class _Keeper:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.fired: set[Path] = set()
        self.random = self.has_policy = False
        self.work = 0
        self._bytes = 0
        self._signs: set[object] = set()
        self._shapes: set[object] = set()

    def consider(self, sample: Sample, seed: int, usual: bool) -> None:
        result = run_sample(self.evidence.pipeline, sample, seed)
        size = sum(size_in_bytes(step.output) for step in result.steps) + size_in_bytes(result.inputs)
        fired = {step.path for step in result.steps if step.applied}
        faults = judge(replace(self.evidence, samples={result: sample}))
        signs: set[object] = {(fault.code, fault.severity, fault.place and fault.place.path) for fault in faults}
        signs |= {(each.about.type, each.about.channels) for each in pictures((*result._sources, *result._targets))}
        shape = tuple(each.about.shape for each in result._targets)
        new_shape = shape not in self._shapes and len(self._shapes) < _SHAPES
        if (usual and self._bytes + size < _KEPT_BYTES) or new_shape or signs - self._signs or fired - self.fired:
            self.evidence.samples[result] = sample
            self._bytes += size
            self._shapes.add(shape)
        self._signs |= signs
        self.fired |= fired
        self.work += size
        self.evidence.draws += 1
        self.random |= any(step._random for step in result.steps) or not self._ran_every_step(result)
        self.has_policy |= any("operations" in step.params for step in result.steps)

    def _ran_every_step(self, result: Trace) -> bool:
        """A container's own coin toss shows only in the steps that it skips, or in its kind."""
        containers = [node for _, node in walk(self.evidence.pipeline) if children(node) is not None]
        return all(isinstance(node, (list, tuple)) or name_of(node) in ("Compose", "Sequential") for node in containers)
