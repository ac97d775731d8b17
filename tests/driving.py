"""Work a widget as a person would, under ipywidgets 7 or 8."""

import datetime
import gc
import html
import io
import re

import ipywidgets as widgets

from pipelinelab._widgets import Pointer

SLIDERS = (widgets.IntSlider, widgets.FloatSlider, widgets.BoundedIntText, widgets.BoundedFloatText)
RANGES = (widgets.IntRangeSlider, widgets.FloatRangeSlider)
LISTS = (widgets.Dropdown, widgets.Select, widgets.RadioButtons, widgets.ToggleButtons)
SWITCHES = (widgets.Checkbox, widgets.ToggleButton)


def descendants(widget):
    """A widget and all that it holds, leaving out what is hidden."""
    if widget.layout.display != "none":
        yield widget
        for child in getattr(widget, "children", ()):
            yield from descendants(child)


def live_widgets():
    gc.collect()
    return sum(issubclass(type(each), widgets.Widget) and each.comm is not None for each in gc.get_objects())


def find(lab, label):
    (found,) = [each for each in descendants(lab.widget) if getattr(each, "description", None) == label]
    return found


def page(lab):
    """The HTML on screen, pictures included. A drawing in two layers is given whole, once they are seen to add up."""
    shown = "".join(each.value for each in descendants(lab.widget) if isinstance(each, widgets.HTML))
    shown = re.sub(r"<style>.*?</style>", "", shown, flags=re.DOTALL)
    if not (back := re.search(r'<div class="pl-backdrop".*?</div>', shown)):
        return shown
    front, whole = re.search("<svg.*?</svg>", shown[back.end() :])[0], lab.scene.blocks[0].svg()
    assert front == whole or shapes(back[0] + front) == shapes(whole)
    return shown.replace(back[0], "").replace(front, whole)


def shapes(svg):
    return sorted(re.findall(r"<(?!/|svg|div)[^<]*", svg))


def text(lab):
    """The words on screen."""
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", re.sub("</?(code|b)>", "", page(lab)))).split())


def press(lab, label):
    """Click a button. `Button.click` would swallow an exception, and so hide a fault."""
    pressed = find(lab, label)
    assert not pressed.disabled, f"{label} is disabled"
    for callback in pressed._click_handlers.callbacks:
        callback(pressed)


def drag(lab, grip, start, end):
    """Press a grip at one point of its drawing and let go at another, as the pointer layer reports it."""
    assert f'data-grip="{grip}"' in page(lab)
    (x, y), (to_x, to_y) = start, end
    lab.point(grip, Pointer(x, y))
    for phase in ("move", "release"):
        lab.point(grip, Pointer(to_x, to_y, to_x - x, to_y - y, phase))


def upload(lab, content, name="mine.png"):
    """Upload bytes or a PIL image, with the state that each version's front end sends."""
    if not isinstance(content, bytes):
        stream = io.BytesIO()
        content.save(stream, "png")
        content = stream.getvalue()
    button, facts = find(lab, "Upload"), {"name": name, "type": "", "size": len(content)}
    if isinstance(button.value, dict):
        button.metadata, button.data = [facts | {"lastModified": 0}], [content]
        button._counter += 1
    else:
        button.value = (facts | {"content": memoryview(content), "last_modified": datetime.datetime.now()},)


def extremes(control):
    """The ends and the middle of a slider, or every choice."""
    if isinstance(control, RANGES):
        return [(control.min, control.min), (control.max, control.max), (control.min, control.max)]
    if isinstance(control, SLIDERS):
        middle = (control.max - control.min) / control.step // 2 * control.step + control.min
        return [control.min, type(control.value)(middle), control.max]
    if isinstance(control, LISTS):
        return list(control._options_values)
    return [False, True] if isinstance(control, SWITCHES) else []


def drive_every_control(lab, verify, inert=()):
    """Take each control through its extremes, and call `verify(lab)` at each.

    Every control must change the page, except those labelled in `inert`, and Reset must bring the page back.
    """
    start = page(lab)
    verify(lab)
    controls = [each for each in descendants(lab.widget) if extremes(each) and not each.disabled]
    assert controls
    for control in controls:
        pages = set()
        for value in extremes(control):
            control.value = value
            verify(lab)
            pages.add(page(lab))
        assert (pages != {start}) != (control.description in inert), f"{control.description}: wrong effect on the page"
        press(lab, "Reset")
        assert page(lab) == start, f"Reset did not undo {control.description}"


def run_code(code, name="pipeline"):
    """What a widget's code binds to `name`, when it is run by itself."""
    namespace = {}
    exec(code, namespace)
    return namespace[name]
