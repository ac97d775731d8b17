"""Lesson 3's scene: steps that are dragged into order, and what each order makes of a photograph."""

from collections.abc import Callable
from functools import lru_cache, partial

import ipywidgets as widgets

from pipelinelab._values import MAX_SEED
from pipelinelab._views import Caption
from pipelinelab._widgets import Lab, Picker, Pointer, Scene, choice, slider
from pipelinelab.lessons.order._running import Runner
from pipelinelab.lessons.order._stage import Run, centres, stage
from pipelinelab.lessons.order._steps import SEED, SETS, Order, Part, moved

_FIRST = "Training"


def reorder() -> Lab:
    """Drag steps into order, and see whose contract breaks. It opens with ColorJitter after Normalize."""
    return _Reorder().lab


class _Reorder:
    """The order on screen. Step and Place move one step of it, and the pointer works through those two."""

    def __init__(self) -> None:
        self._step, self._place = choice("Step", ["none"]), slider("Place", 1, 1, 5)
        self._lifted: float | None = None  # Where the pointer holds the chosen step.
        self._open(_FIRST)
        self.lab = Lab(
            "Drag the steps into order",
            self._draw,
            {"steps": choice("Pipeline", list(SETS)), "step": self._step, "place": self._place},
            more={"seed": widgets.BoundedIntText(value=SEED, min=0, max=MAX_SEED, description="Seed")},
            picker=Picker(),
            seed=None,
            code_lines=3,
            on_reset=lambda: self._open(_FIRST),
        )

    def _open(self, name: str) -> None:
        """Start on a set's wrong order, with the first of the two steps that clash chosen."""
        self._steps = steps = SETS[name]
        origin, place = steps.slip
        self._order = moved(steps.parts, steps.parts[origin], place)
        self._step.options = [(part.name, part.name) for part in steps.parts]
        self._place.max = len(steps.parts)
        self._choose(self._order[place - (place > origin)])

    def _choose(self, part: Part) -> None:
        self._chosen = part
        self._step.value, self._place.value = part.name, self._order.index(part) + 1

    def _follow_controls(self, lab: Lab) -> None:
        if SETS[lab["steps"]] is not self._steps:
            self._open(lab["steps"])
        elif lab["step"] != self._chosen.name:
            self._choose(next(part for part in self._order if part.name == lab["step"]))
        else:
            self._order = moved(self._order, self._chosen, lab["place"] - 1)

    def _drag(self, part: Part, at_press: Order, pointer: Pointer) -> None:
        """Put a step in the place nearest to where it is held."""
        self._choose(part)
        places = [centres(moved(at_press, part, place))[place] for place in range(len(at_press))]
        held = min(max(places[at_press.index(part)] + pointer.dx, places[0]), places[-1])
        self._place.value = 1 + min(range(len(places)), key=lambda place: abs(places[place] - held))
        self._lifted = None if pointer.phase == "release" else held

    def _draw(self, lab: Lab) -> Scene:
        self._follow_controls(lab)
        steps, order = self._steps, self._order
        run = lab.keep("runs", (lab["steps"], lab.seed), lambda: _runs(Runner(steps, lab.image, lab.seed)))(order)
        return Scene(
            [stage(run, self._chosen, self._lifted), _caption(run)],
            steps.code(order),
            {part.name: partial(self._drag, part, order) for part in order},
        )


def _runs(runner: Runner) -> Callable[[Order], Run]:
    """A drag passes to and fro through a few orders."""
    return lru_cache(maxsize=6)(partial(Run, runner))


def _caption(run: Run) -> Caption:
    if run.order == run.meant_order:
        return Caption("This is the order that was meant: every step is given what it needs.", "good")
    kind, details = run.outcome
    if kind == "same":
        return Caption(f"This order makes no difference: {details}.", "good")
    ending = f"It crashes: {details}." if kind == "crashes" else f"No error, but {details}."
    if not run.broken:
        return Caption(f"Every step is given what it needs. {ending}", "warning")
    at, clause = next(iter(run.broken.items()))
    given = run.flowing[at].about
    fact = {
        "type": "a PIL image" if given.type.startswith("PIL") else "a tensor",
        "layout": given.shape_text,
        "dtype": given.dtype,
        "range": "normalised values, {:.1f} to {:.1f}".format(*given.range or (0, 0)),
    }[clause.subject]
    return Caption(f"`{run.order[at].name}` needs {clause.words}, and is given {fact}. {ending}", "bad")
