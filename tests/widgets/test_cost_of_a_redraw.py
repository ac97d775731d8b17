"""What a redraw asks of the browser. Its time is in benchmarks/."""

import base64
import io
import random
import re

import ipywidgets as widgets
import numpy as np
import pytest
from PIL import Image

from pipelinelab._views import Drawing, image_uri
from pipelinelab._widgets import controls
from pipelinelab._widgets.screen import Screen
from pipelinelab.lessons import padding
from tests.driving import descendants, drag, find, page


def messages_of(control):
    """A list that gains each state that this control sends from now on."""
    sent, send = [], control.comm.send

    def note(data, **more):
        sent.append(data["state"])
        send(data, **more)

    control.comm.send = note
    return sent


@pytest.mark.parametrize("seed", range(20))
def test_a_slider_that_was_held_back_never_has_its_value_outside_its_ends(seed):
    draw, slider = random.Random(seed), widgets.IntSlider(5, min=0, max=10)
    shown, sent = {"min": 0, "value": 5, "max": 10}, messages_of(slider)
    with controls.held_back([slider]):
        for _ in range(3):
            slider.min = draw.randint(slider.max - 30, slider.max)
            slider.max = draw.randint(slider.min, slider.min + 30)
            slider.value = draw.randint(slider.min, slider.max)
        assert not sent
    for state in sent:
        news = {key: value for key, value in state.items() if shown[key] != value}
        assert "value" not in news or len(news) == 1
        shown |= news
        assert shown["min"] <= shown["value"] <= shown["max"]
    assert shown == {"min": slider.min, "value": slider.value, "max": slider.max}


def test_a_slider_that_grips_set_is_sent_only_while_its_fold_is_open():
    lab = padding.window()
    (fold,) = [each for each in descendants(lab.widget) if isinstance(each, widgets.Accordion)]
    top = find(lab, "Window top")
    sent = messages_of(top)
    top.value = 7
    assert not sent
    fold.selected_index = 0
    top.value = 9
    assert sent == [{"value": 7}, {"value": 9}]
    fold.selected_index = None
    top.value = 11
    assert len(sent) == 2


@pytest.mark.parametrize("corrected", [False, True])
def test_an_edit_is_echoed_after_the_redraw_but_before_any_correction(monkeypatch, corrected):
    monkeypatch.setattr("ipywidgets.widgets.widget.JUPYTER_WIDGETS_ECHO", True)
    control = controls.slider("size", 5, 0, 10)
    sent = messages_of(control)

    def redraw(change):
        if change["new"] == 7:
            sent.append("picture")
            control.value = 6 if corrected else 7

    control.observe(redraw, "value")
    control.set_state({"value": 7})
    assert sent == ["picture", {"value": 7}, *[{"value": 6}] * corrected]


def test_dragging_the_window_does_not_send_the_canvas_or_the_map_again():
    lab = padding.window()
    sent = [messages_of(each) for each in descendants(lab.widget) if isinstance(each, widgets.HTML)]
    drag(lab, "window", (150, 200), (170, 200))
    pages = [state["value"] for states in sent for state in states]
    assert [each.count("<image") for each in pages] == [1] and page(lab).count("<image") == 3


def words_in_sight(screen):
    """The labels that a browser would paint now. A drawing with a ground of its own covers what is behind it."""
    svgs = re.findall(r"<svg.*?</svg>", "".join(each.value for each in screen.widget.children))
    covering = max(at for at, svg in enumerate(svgs) if "<rect" in svg)
    return set(re.findall(r">([^<]+)</text>", "".join(svgs[covering:])))


@pytest.mark.parametrize("seed", range(20))
def test_between_any_two_messages_the_page_shows_the_old_drawing_or_the_new_one(seed):
    draw, screen, seen, before = random.Random(seed), Screen(), [], None
    for turn in range(30):
        pieces = [f"{name}{draw.random() < 0.2}" for name in "abc" if draw.random() < 0.9 or not turn]
        drawing, now = Drawing("labels"), {*pieces, f"turn {turn}"}
        drawing.text(0, 0, f"turn {turn}")
        for piece in pieces:
            with drawing.steady():
                drawing.text(0, 0, piece)
        seen.clear()
        screen.show([drawing])
        assert words_in_sight(screen) == now and all(each in (before, now) for each in seen)
        assert seen or not turn
        before = now
        for slot in () if turn else screen.widget.children:
            slot.observe(lambda _: seen.append(words_in_sight(screen)), "value")


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "P"])
def test_a_lossless_picture_arrives_with_every_pixel_as_it_was(mode):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (31, 47, 4), np.uint8))
    image = noise if mode == "RGBA" else noise.convert("RGB").convert(mode)
    arrived = Image.open(io.BytesIO(base64.b64decode(image_uri(image, lossless=True).partition(",")[2])))
    assert arrived.convert("RGBA").tobytes() == image.convert("RGBA").tobytes()


def test_every_style_rule_ends_in_a_tag_or_a_class(monkeypatch):
    """A browser tries any other rule on each element of the whole page, once for each output that carries it."""
    lab, stills = padding.window(), []
    monkeypatch.setattr("pipelinelab._widgets.frontend.display", lambda data, raw: stills.append(data.get("text/html")))
    lab._ipython_display_()
    sheets = "".join(re.findall(r"<style>(.*?)</style>", lab.widget.children[0].value + stills[1], re.DOTALL))
    rules = re.sub(r"/\*.*?\*/|@keyframes.*?} }", "", sheets, flags=re.DOTALL)
    while "(" in rules:
        rules = re.sub(r"\([^()]*\)", "", rules)
    selectors = [each.strip() for group in re.findall(r"([^{}]+){", rules) for each in group.split(",")]
    assert len(selectors) > 100
    assert [each for each in selectors if not re.match(r"[.\w]", each.split()[-1])] == []
