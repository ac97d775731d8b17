"""One fault, or one thing that is often misread."""

from dataclasses import dataclass, field
from typing import Any, Literal

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


@dataclass(frozen=True)
class Finding:
    """What is wrong, where its cause is, and what to write instead."""

    code: str
    severity: Severity
    step: int | None
    """Index, in the caller's own top-level list, of the step to change; None if the cause lies elsewhere."""
    message: str
    lesson: str
    """The file name of the notebook that teaches it."""
    fix: str
    fixed: Any = field(default=None, repr=False, compare=False)
    """The repaired pipeline, given only after it was run and the fault was gone."""
