import secrets
import sys

import nbformat
import psutil
from playwright.sync_api import expect

from pipelinelab._course import notebooks
from tests.browser.jupyter import free_port, lab_options, move_a_control, serving


def test_the_command_opens_the_first_notebook_of_a_copy(page, tmp_path):
    port, token = free_port(), secrets.token_hex(16)
    command = [sys.executable, "-m", "pipelinelab", str(tmp_path / "my cours é"), *lab_options(port, token)]
    with serving(command, port):
        page.goto(f"http://127.0.0.1:{port}/?token={token}")
        expect(page.locator(".jp-Notebook h1")).to_contain_text("Start here", timeout=90_000)
        assert page.locator(".jp-OutputArea img").count() and "model not found" not in page.content()


def test_present_serves_every_widget_without_code_on_loopback(page):
    port = free_port()
    cells = [cell for path in notebooks() for cell in nbformat.read(path, as_version=4).cells]
    expected = sum("widget" in cell.metadata.get("tags", ()) for cell in cells)
    command = [sys.executable, "-m", "pipelinelab", "present", "--no-browser", f"--port={port}"]
    with serving(command, port) as server:
        listening = [each.laddr.ip for each in server.net_connections() if each.status == psutil.CONN_LISTEN]
        assert listening == ["127.0.0.1"]
        page.goto(f"http://127.0.0.1:{port}/", timeout=240_000)
        widgets = page.locator(".pl-lab")
        expect(widgets).to_have_count(expected, timeout=240_000)
        assert page.locator("h2").filter(visible=True).count() == len(notebooks())
        assert "import" not in page.locator("body").inner_text().split()
        move_a_control(page, widgets.nth(1))
