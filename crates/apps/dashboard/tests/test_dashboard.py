"""The dashboard in Chromium. With SCREENSHOTS set to a folder, the demo's pages are saved there."""

import http.client
import json
import os
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

HOSTILE = "<script>alert(1)</script>"
PAGES = ["", "series", "train", "jobs", "cloud"]
expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(viewport={"width": 1200, "height": 760}), []
    page.set_default_timeout(120_000)
    page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
    page.on("pageerror", faults.append)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    yield page
    page.close()
    assert faults == []


def command(*arguments):
    return [os.environ["PRIVIOT"], "--home", "home", "--json", *arguments]


def run(*arguments):
    subprocess.run(command(*arguments), check=True, stdout=subprocess.DEVNULL)


@pytest.fixture
def serve(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("init")
    with ExitStack() as stack:

        def start(*arguments):
            process = stack.enter_context(subprocess.Popen(command(*arguments), stdout=subprocess.PIPE, text=True))
            stack.callback(process.terminate)
            line = next(line for line in process.stdout if '"url"' in line)
            return line.split('"')[3]

        yield start


def import_plane(rows, name="rain"):
    lines = (f"{1_780_000_000 + 10 * row},{row % 97},{3 + 2 * (row % 97) + row % 2}\n" for row in range(rows))
    Path("plane.csv").write_text(f"time,{name},yield\n" + "".join(lines))
    run("import", "plane.csv", "--stream", "beds", "--time-column", "time", "--device", name)


def test_an_empty_home_says_what_to_do_on_every_page(serve, page):
    url = serve("ui")
    for name in PAGES:
        page.goto(url + name)
        expect(page.locator(".empty code").first).to_contain_text("priviot ")
        expect(page.locator("#engine")).to_contain_text("Local")


def test_names_stay_text_and_a_model_is_trained_and_saved(serve, page):
    import_plane(500, HOSTILE)
    url = serve("ui")
    for name in ["", "series", "train"]:
        page.goto(url + name)
        expect(page.locator("main")).to_contain_text(HOSTILE)
    page.get_by_role("button", name="Train").click()
    expect(page.locator("#result svg").first).to_be_visible()
    expect(page.locator("#result")).to_contain_text(HOSTILE)
    assert page.locator("main script").count() == 0
    with page.expect_download() as download:
        page.get_by_text("Save the model").click()
    assert json.loads(download.value.path().read_text())["coefficients"][HOSTILE] == pytest.approx(2, abs=0.01)
    page.get_by_label("Only rows where").fill("<img src=x> > 1")
    page.get_by_role("button", name="Train").click()
    expect(page.get_by_role("alert")).to_be_visible()
    assert page.locator("main img").count() == 0
    page.goto(url + "jobs")
    expect(page.locator("tbody")).to_contain_text("training")


def test_a_million_readings_are_drawn_and_zoom_by_key_and_drag(serve, page):
    import_plane(1_000_000)
    page.goto(serve("ui") + "series")
    expect(page.locator("figcaption")).to_contain_text("1,000,000 readings")
    assert len(page.content()) < 200_000

    def readings():
        return int(page.locator("figcaption").inner_text().split()[0].replace(",", ""))

    with page.expect_navigation():
        page.locator("#chart").press("+")
    assert readings() == pytest.approx(500_000, rel=0.02)
    box = page.locator("#chart").bounding_box()
    with page.expect_navigation():
        page.mouse.move(box["x"] + 300, box["y"] + 100)
        page.mouse.down()
        page.mouse.move(box["x"] + 400, box["y"] + 100)
        page.mouse.up()
    assert readings() == pytest.approx(50_000, rel=0.1)


def test_the_demo_shows_a_live_fleet(serve, page):
    url = serve("demo", "--ui")
    page.goto(url)
    expect(page.locator(".badge")).to_have_text(["healthy"] * 3)
    frames = page.locator(".tiles div", has_text="live frames")
    expect(frames).not_to_have_text(frames.text_content())
    backgrounds = set()
    for scheme in ["light", "dark"]:
        page.emulate_media(color_scheme=scheme)
        for name in PAGES:
            page.goto(url + name)
            if name == "train":
                page.get_by_role("button", name="Train").click()
                expect(page.locator("#result svg").first).to_be_visible()
            assert page.get_by_role("alert").count() == 0
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
            if folder := os.environ.get("SCREENSHOTS"):
                page.screenshot(path=f"{folder}/{name or 'fleet'}-{scheme}.png", full_page=True)
        assert "north-bed" not in page.content()
    assert len(backgrounds) == 2


def test_a_simulated_result_says_so_in_the_picture_itself(serve, page):
    import_plane(500)
    page.goto(serve("ui", "--engine", "insecure-simulator") + "series")
    expect(page.locator("#engine")).to_contain_text("SIMULATOR")
    expect(page.locator("#chart svg")).to_contain_text("SIMULATED")


def test_only_its_own_pages_with_the_token_are_answered(serve):
    url = urlsplit(serve("ui"))

    def ask(method="GET", path=url.path, **headers):
        connection = http.client.HTTPConnection(url.netloc)
        connection.request(method, path, headers=headers)
        reply = connection.getresponse()
        assert "default-src 'none'" in reply.headers["content-security-policy"]
        return reply.status

    assert url.hostname == "127.0.0.1"
    assert [ask(), ask("POST", Origin=f"http://{url.netloc}")] == [200, 200]
    refused = [ask(path="/"), ask(path=f"/{'0' * 48}/"), ask(Host=f"example.test:{url.port}")]
    assert refused + [ask(Origin="http://example.test"), ask("POST"), ask("POST", Origin="null")] == [403] * 6
