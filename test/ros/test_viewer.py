"""The browser view, in real Chromium and against unwelcome requests."""

import http.client
import json
import re
import shutil
import socket

import pytest
from rig import on, wait_for
from staging import START, moved, scene

TOKEN = "a-secret-of-some-length"
JSON = {"Content-Type": "application/json"}


def run_viewer(rig, **options):
    known = len(rig.log)
    rig.run("viewer_node", {"port": 0}, **options)
    return int(wait_for(lambda: re.search(r"open http://127.0.0.1:(\d+)/", rig.log[known:]))[1])


def request(port, method, path, body=None, headers=None):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=20)
    connection.request(method, path, body, headers or {})
    response = connection.getresponse()
    return response.status, response.read()


@pytest.fixture(scope="module")
def port(module_rig):
    return run_viewer(module_rig)


@pytest.fixture
def page():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        yield browser.new_page(viewport={"width": 1300, "height": 760})
        browser.close()


def test_a_dragged_box_starts_on_the_frame_that_was_shown(running, port, page, tmp_path):
    running.stop(warm_up := running.start())  # the tracker must be hearing the camera before the page shows it
    errors, addresses = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda sent: addresses.append(sent.url))
    page.goto(f"http://127.0.0.1:{port}/")
    wait_for(lambda: page.locator("#camera").get_attribute("width") == "1280", nudge=lambda: running.send(scene(START)))
    label = '<img src=x onerror="document.title=1">'
    page.fill("#label", label)
    frame = page.locator("#camera").bounding_box()
    left, top, right, bottom = (value * frame["width"] / 640 for value in START.corners)
    page.mouse.click(frame["x"] + 9, frame["y"] + 9)
    page.mouse.move(frame["x"] + right, frame["y"] + bottom)
    page.mouse.down()
    for index in range(1, 26):  # the target drives away while the user is still dragging
        running.send(scene(there := moved(START, 10 * index)))
        page.wait_for_timeout(30)
    page.mouse.move(frame["x"] + left, frame["y"] + top)
    page.mouse.up()

    def shows(selector, text):
        wait_for(lambda: text in page.inner_text(selector), f"for {text!r}", lambda: running.send(scene(there)))

    wait_for(lambda: "Drag a box" not in page.inner_text("#notice"), "for the reply")
    assert page.inner_text("#notice") == f"started target {warm_up + 1}"
    wait_for(lambda: running.tracked[-1].id > warm_up, nudge=lambda: running.send(scene(there)))
    shows("#targets", "TRACKING")
    assert on(running.tracked[-1], there)
    wait_for(lambda: page.locator("#targets tr").count() == 1)
    assert page.locator("#targets td").nth(1).inner_text() == label
    assert page.locator("img").count() == 0
    wait_for(lambda: re.search(r"latency \d", page.inner_text("#health")), nudge=lambda: running.send(scene(there)))
    wait_for(lambda: page.locator("#response").get_attribute("height") != "1", nudge=lambda: running.send(scene(there)))
    page.screenshot(path=tmp_path / "viewer.png")
    page.wait_for_timeout(2500)  # a slow camera: the target is still there to be stopped
    page.click("#targets button")
    wait_for(lambda: page.inner_text("#notice") == "targets stopped: 1", "for the reply")
    wait_for(lambda: page.locator("#targets tr").count() == 0)
    assert not errors
    assert all(address.startswith(f"http://127.0.0.1:{port}/") for address in addresses)


@pytest.mark.parametrize(
    ("path", "body", "headers", "status"),
    [
        ("/stop", '{"id": 0}', JSON | {"Origin": "http://example.com"}, 403),
        ("/stop", '{"id": 0}', JSON | {"Origin": "null"}, 403),
        ("/stop", '{"id": 0}', JSON | {"Host": "example.com", "Origin": "http://example.com"}, 403),
        ("/stop", '{"id": 0}', {"Content-Type": "text/plain"}, 415),
        ("/stop", '{"id": -1}', JSON, 400),
        ("/stop", "[", JSON, 400),
        ("/start", '{"box": [1, 2, 3], "stamp": [0, 0]}', JSON, 400),
        ("/start", '{"box": [1, 2, 30, 40], "stamp": [0, 0], "label": "\\ud800"}', JSON, 400),
        ("/start", " " * 10**4, JSON, 413),
    ],
)
def test_unwelcome_requests_change_nothing(running, port, path, body, headers, status):
    target_id = running.start()
    assert request(port, "POST", path, body, headers)[0] == status
    assert running.step(scene(START)).id == target_id


def test_a_browser_that_stops_reading_holds_nothing_up(running, port):
    running.start()
    wait_for(lambda: request(port, "GET", "/picture/camera")[0] == 200, nudge=lambda: running.step(scene(START)))
    with socket.create_connection(("127.0.0.1", port)) as stuck:
        stuck.sendall(b"GET /picture/camera HTTP/1.1\r\nHost: localhost\r\n\r\n" * 200)
        assert all(on(running.step(scene(START)), START) for _ in range(20))
        wait_for(lambda: running.step(scene(START)) and json.loads(request(port, "GET", "/status")[1])["targets"])


def test_another_address_needs_a_token(rig):
    assert rig.run("viewer_node", {"host": "0.0.0.0", "port": 0}).wait(60) == 1
    assert "DIVTRACK_VIEWER_TOKEN" in rig.log
    port = run_viewer(rig, env={"DIVTRACK_VIEWER_TOKEN": TOKEN})
    for path in ("/status", "/picture/camera"):
        assert (
            request(port, "GET", path)[0] == request(port, "GET", path, None, {"Authorization": "Bearer no"})[0] == 401
        )
    allowed = JSON | {"Authorization": f"Bearer {TOKEN}", "Host": "robot.local"}
    assert b"not running" in request(port, "POST", "/stop", '{"id": 0}', allowed)[1]
