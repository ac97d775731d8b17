"""Checks a dataset, alone or in its loader, by reading a twin of it."""

import os
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from torch.utils.data import DataLoader, IterableDataset, SubsetRandomSampler
from torchvision.datasets import DatasetFolder

from pipelinelab.checks._collate import collate
from pipelinelab.checks._evidence import Sample, pictures
from pipelinelab.checks._examine import examine
from pipelinelab.checks._fault import YOUR_OWN, Fault, counted, listed
from pipelinelab.checks._files import hidden_classes, misread, unreadable
from pipelinelab.checks._finding import Finding
from pipelinelab.checks._headers import read_header
from pipelinelab.checks._layers import locate
from pipelinelab.checks._pairs import label_faults, pair_faults
from pipelinelab.checks._reader import Reading, read_dataset
from pipelinelab.checks._reads import Read
from pipelinelab.checks._report import Notes
from pipelinelab.checks._state import (
    drift_fault,
    drifted,
    generator_faults,
    running_dice,
    seed_faults,
    stream_faults,
    unused_faults,
)
from pipelinelab.checks._twin import Twin
from pipelinelab.checks._uses import Examined, examine_uses
from pipelinelab.tracing._values import error_text

# What the samples alone show, and the findings that name its cause.
_CAUSES = {
    "sizes-differ": {"resize-keeps-aspect", "pad-not-square", "size-varies", "input-passed-over", "channels-last"},
    "channels-differ": {"wrong-channel-count", "channels-last", "array-channels-first"},
    "not-a-tensor": {"class-not-instance", "step-returns-no-picture"},
    "separate-draws": {"target-left-behind"},
    "target-left-behind": {"separate-draws"},
    "labels-blended": {"labels-scaled", "labels-recoloured"},
}
_UNSTACKABLE = {"sizes-differ", "channels-differ", "not-a-tensor"}


def check_dataset(dataset: Any, loader: DataLoader | None, decode: bool, notes: Notes) -> None:
    indices = _indices(dataset, loader)
    with Twin() as twin:
        copy = twin.of(dataset, "dataset")
        if twin.spent:
            notes.not_covered.append(f"The samples: reading any would use up the iterator at `{twin.spent[0]}`.")
            return
        reading = read_dataset(copy, twin, indices, decode)
        if not reading.reads:
            raise ValueError(f"This {type(dataset).__name__} yields no samples, so there is nothing to check.")
        _judge(reading, loader, notes)


def _indices(dataset: Any, loader: DataLoader | None) -> Sequence[int] | None:
    if isinstance(dataset, IterableDataset):
        return None
    if loader and isinstance(loader.sampler, SubsetRandomSampler):
        indices: Sequence[int] = [int(index) for index in loader.sampler.indices]
    elif hasattr(dataset, "__len__"):
        indices = range(len(dataset))
    else:
        indices = range(1)
    if not indices:
        raise ValueError(f"This {type(dataset).__name__} has length 0, so there is nothing to check.")
    return indices


def _judge(reading: Reading, loader: DataLoader | None, notes: Notes) -> None:
    first = reading.reads[0]
    running = running_dice(
        reading.twin, lambda: reading.read(first.index, 0) if reading.indices else next(iter(reading.dataset), None)
    )
    drift, collated = drifted(reading), collate(reading, loader)
    unstackable = any(fault.serious and fault.code in _UNSTACKABLE for fault in collated.faults)
    files = list(_file_faults(reading))
    broken = {read for read in reading.every if _has_bad_file(reading, read)}
    sound = replace(reading, reads=[read for read in reading.reads if read not in broken])
    examined = list(examine_uses(sound, unstackable, cached=bool(drift)))
    findings = [fault.finding() for fault in files] + [each for part in examined for each in part.findings]
    findings += _in_collate(collated.batch)
    if not any(read.error for read in reading.every):  # The dataset catches the exception, or never makes that draw.
        findings = [each for each in findings if each.code != "step-raises" or _reproduced(reading, examined, each)]
    ignored = list(unused_faults(reading, loader))
    owners = {id(part.evidence.pipeline): part.owner for part in examined}
    later = [fault.finding() for fault in [*ignored, *_crashes(reading, examined, broken), *label_faults(reading)]]
    later += [fault.finding() for fault in collated.faults if not ignored or fault.code not in _UNSTACKABLE]
    later += [fault.finding(pipeline, owner) for fault, pipeline, owner in pair_faults(reading)]
    later += [fault.finding() for fault in [*seed_faults(reading), *stream_faults(reading.dataset, loader)]]
    later += [drift_fault(drift).finding()] if drift else []
    for fault, pipeline in generator_faults(running, [part.evidence.pipeline for part in examined], loader):
        findings.append(fault.finding(pipeline, owners.get(id(pipeline), "")))
    explained = {each.code for each in findings if each.severity != "note"}
    in_collate = collated.batch and collated.batch.uses and any(each.severity == "error" for each in findings)
    explained |= {"collate-raises"} if in_collate else set()
    findings += [each for each in later if not explained & {each.code, *_CAUSES.get(each.code, ())}]
    if ignored and collated.faults:
        findings = [
            replace(each, severity="error") if each.code == "transform-ignored" and collated.faults[0].serious else each
            for each in findings
        ]
    notes.findings += _once(findings)
    _say_coverage(reading, examined, notes)
    notes.covered += [collated.covered] if collated.covered else []


def _reproduced(reading: Reading, examined: list[Examined], finding: Finding) -> bool:
    """Whether the transform also ran to its end on some draw, so that the crash is one of its rarer draws."""
    return any(
        finding in part.findings and any(not run.error for run in part.evidence.runs) for part in examined
    ) or not any(finding in part.findings for part in examined)


def _once(findings: list[Finding]) -> list[Finding]:
    """One transform may be called for several views or targets, and shows the same fault for each."""
    kept: dict[object, Finding] = {}
    for finding in findings:
        subject = finding.message.partition("`, ")[0] if finding.step is not None else finding.message[:40]
        by_files = finding.code in ("exif-ignored", "depth-clipped", "sizes-differ", "channels-differ")
        key = (finding.code, None if by_files else subject)
        if key not in kept or (kept[key].severity == "note" != finding.severity):
            kept[key] = finding
    return list(kept.values())


def _in_collate(batch: Read | None) -> list[Finding]:
    uses = [use for use in (batch.uses if batch else ()) if any(pictures(use.sources)) and not use.by_keyword]
    distinct = {use.key: use for use in reversed(uses)}.values()
    return [
        each
        for use in distinct
        for each in examine(use.pipeline, [Sample("a batch", use.inputs)], "no", use.owner, False)[0]
    ]


def _paths(reading: Reading, read: Read) -> list[str]:
    if read.files or not reading.scan or read.index not in reading.names:
        return read.files
    return [reading.scan.paths[reading.owners.index(read.index)]]


def _has_bad_file(reading: Reading, read: Read) -> bool:
    return bool(read.error) and any(read_header(path, decode=True).trouble for path in _paths(reading, read))


def _file_faults(reading: Reading) -> Iterator[Fault]:
    scan = reading.scan
    failed = {read.index for read in reading.reads if read.error}
    if scan:
        # A loader of the user's may read what Pillow cannot, or skip it.
        hit = {h: at for h, at in scan.groups.items() if h.trouble and reading.read(reading.owners[at[0]], 0).error}
        yield from unreadable(replace(scan, groups=hit))
        failed -= {reading.owners[at] for members in hit.values() for at in members}
    for read in reading.reads:
        leaf = locate(reading.dataset, read.index)[0] if reading.indices and not read.error else None
        if isinstance(leaf, DatasetFolder) and read is reading.reads[0]:
            yield from hidden_classes(leaf.classes)
        for path in _paths(reading, read) if read.index in failed else ():
            if trouble := read_header(path, decode=True).trouble:
                message = f"`{os.path.basename(path)}` {trouble}, so an epoch stops at {read.name}."
                yield Fault(
                    "unreadable-file", "error", None, message, YOUR_OWN, "Delete or replace the file, or mend its path."
                )
    for read in _to_compare(reading):
        loaded = [*(each for use in read.uses[:1] for each in pictures(use.sources)), *pictures(read.targets)]
        for path in read.files[:1] if loaded else ():
            header = read_header(path)
            alike = [
                h
                for h in (scan.usable if scan else ())
                if (h.is_turned, h.is_deep) == (header.is_turned, header.is_deep)
            ]
            names = scan.names(alike) if scan and alike else (os.path.basename(path),)
            yield from misread(path, header, names, loaded[0].about)


def _to_compare(reading: Reading) -> list[Read]:
    """A read of each kind of file that is turned or deep. Once converted they look like the rest, so none was kept."""
    if not reading.scan:
        return reading.good
    odd = {(h.orientation, h.is_deep): at for at, h in reading.scan.chosen.items() if h.is_turned or h.is_deep}
    return [read for at in odd.values() if not (read := reading.read(reading.owners[at], 0)).error or read.uses]


def _crashes(reading: Reading, examined: list[Examined], broken: set[Read]) -> Iterator[Fault]:
    """An exception that neither a file nor a transform accounts for."""
    for read in (read for read in reading.every if read.error and read not in broken):
        assert read.error
        blamed = [part for part in examined if any(each.index == read.index for each in part.reads)]
        inside = bool(read.uses) and read.uses[-1].after is None
        if any(
            each.severity == "error" or not inside and each.fixed is not None and each.code in _CAUSES["not-a-tensor"]
            for part in blamed or examined
            for each in part.findings
        ):
            continue
        if any(each.code in ("steps-in-a-set", "class-not-instance") for part in examined for each in part.findings):
            continue
        frames = [
            each for each in traceback.extract_tb(read.error.__traceback__) if each.name in ("__getitem__", "__iter__")
        ]
        line = f", at `{frames[-1].line}`" if frames and frames[-1].line else ""
        message = f"Reading {read.name} raised {error_text(read.error)[:300].rstrip('.')}{line}."
        for use in read.uses[-1:]:
            given = listed([str(each) for each in (use.sources if inside else use.targets)])
            message += (
                f" It was raised in {use.owner}, which was given {given}."
                if inside
                else f" Before that, {use.owner} had returned {given}."
            )
        fix = f"Run `dataset[{read.index}]` yourself, and read the traceback from its last line."
        yield Fault("dataset-raises", "error", None, message, YOUR_OWN, fix)
        return


def _say_coverage(reading: Reading, examined: list[Examined], notes: Notes) -> None:
    total = f" of {len(reading.indices):,}" if reading.indices else " from the start of the stream"
    notes.covered.append(f"Samples: read {reading.count:,}{total}, from a copy of the dataset.")
    if reading.scan:
        notes.add(*reading.scan.coverage())
    elif not reading.indices or reading.count < len(reading.indices):
        more = " `decode=True` reads every one." if reading.indices else ""
        notes.not_covered.append(f"The other samples: no list of picture files was found to scan.{more}")
    for part in {part.owner: part for part in examined}.values():
        notes.ran(part.evidence, part.owner)
    unseen = {use.owner for read in reading.reads for use in read.uses if use.by_keyword}
    notes.not_covered += [f"The steps inside {owner}, which is called by keyword." for owner in sorted(unseen)]
    if not examined and not unseen:
        notes.not_covered.append(f"Single steps: no transform ran in {counted(reading.count, 'read')}.")
