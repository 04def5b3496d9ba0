"""Alerts, through the bridge to mosquitto, Prometheus's parser and a webhook."""

import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from rig import Rig, eventually
from test_bridge import DEVICE, DISCOVERY, ingest, newest, samples, store

START = 1_769_731_200


@pytest.fixture
def rig(tmp_path):
    with Rig(os.environ["PRIVIOT"], tmp_path) as rig:
        rig.open()
        yield rig


@pytest.fixture
def webhook():
    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            notice = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = server.status
            (server.notices if status == 200 else server.refused).append(notice)
            self.send_response(status)
            self.end_headers()

    server = HTTPServer(("127.0.0.1", 0), Receiver)
    server.status, server.notices, server.refused = 200, [], []
    server.flags = ["--webhook", f"http://127.0.0.1:{server.server_port}/hook"]
    threading.Thread(target=server.serve_forever).start()
    yield server
    server.shutdown()
    server.server_close()


def send(rig, first_minute, values):
    store(rig, [["bed", "time", "t"], *([DEVICE, START + 60 * minute, value] for minute, value in enumerate(values, first_minute))])


def turns(notices):
    return [(notice["state"], int(notice["time"][14:16])) for notice in notices]


def test_a_restart_loses_no_alert_and_repeats_none(rig, webhook):
    messages = rig.subscribe("#")
    send(rig, 0, [20, 21])
    rig.run("alert", "add", "hot", "--stream", "beds", "--when", "t > 30", "--for", "2m", "--hysteresis", "2", *webhook.flags)
    process, bridge = rig.start_bridge("--metrics", "127.0.0.1:0")
    state = ("priviot", "alert", "beds", DEVICE, "hot")
    eventually(lambda: newest(messages).get(state) == "false")
    send(rig, 2, [31, 31, 25, 31, 32, 33, 29])
    eventually(lambda: turns(webhook.notices) == [("firing", 7)] and newest(messages)[state] == "true")
    assert samples(bridge)["priviot_alert", "beds", DEVICE, "hot"] == 1
    assert webhook.notices[0]["device"] == DEVICE
    configs = [json.loads(message.payload) for message in messages if DISCOVERY.fullmatch(message.topic) and "/binary_sensor/" in message.topic]
    assert [(config["name"], config["device_class"]) for config in configs] == [("hot", "problem")]

    # A whole episode passes while the bridge is down, and then the receiver is.
    process.terminate()
    assert process.wait() == 0
    send(rig, 9, [27, 35, 35, 35, 20])
    webhook.status = 503
    process, bridge = rig.start_bridge("--metrics", "127.0.0.1:0")
    eventually(lambda: webhook.refused and samples(bridge)["priviot_bridge_healthy",] == 0)
    process.kill()
    process.wait()
    webhook.status = 200
    rig.start_bridge()
    send(rig, 14, [40, 40, 40])
    expected = [("firing", 7), ("recovered", 9), ("firing", 12), ("recovered", 13), ("firing", 16)]
    eventually(lambda: len(webhook.notices) >= len(expected))
    assert turns(webhook.notices) == expected

    def published():
        return [json.loads(message.payload) for message in messages if message.topic == "priviot/notice/beds/hot"]

    eventually(lambda: len(published()) >= len(expected))
    assert published() == webhook.notices
    rig.run("alert", "remove", "hot")
    eventually(lambda: newest(messages)[state] == "")


def test_a_silent_device_fires_and_recovers(rig, webhook):
    frames = rig.sealed_frames(devices=1, readings=2)
    ingest(rig, frames[:1])
    rig.run("alert", "add", "quiet", "--stream", "beds", "--silent", "3s", *webhook.flags)
    rig.start("bridge", "beds", home="analyst")
    eventually(lambda: webhook.notices)
    ingest(rig, frames[1:])
    eventually(lambda: len(webhook.notices) > 1)
    assert [(notice["device"], notice["state"]) for notice in webhook.notices[:2]] == [("simulated-1", "firing"), ("simulated-1", "recovered")]


def test_models_and_forecasts_fire_alerts(rig, webhook):
    day = 86_400
    midnight = int(time.time()) // day * day
    header = ["bed", "time", "t", "sun", "wilts"]
    rows = [["north", midnight - ago * day, 2 * (ago % 7) + ago % 3 / 10, ago % 7, str(ago % 7 > 4)] for ago in range(200, -1, -1)]
    store(rig, [header, *rows])
    rig.run("train", "beds", "--target", "t", "--features", "sun", "-o", "t.json")
    rig.run("train", "beds", "--target", "wilts", "--features", "light", "--derive", "light=sun*2", "--model", "trees", "-o", "wilts.json")
    rig.run("train", "beds", "--target", "t", "--features", "t", "--lag", "5d,6d", "--horizon", "1d,2d", "-o", "ahead.json")
    rig.start_bridge()
    for name, *flags in [
        ("odd", "--model", "t.json", "--anomaly"),
        ("wilting", "--model", "wilts.json"),
        ("sure", "--model", "wilts.json", "--when", "probability > 0.9 AND t > 99"),
        ("warm", "--model", "ahead.json", "--when", "upper > 9"),
    ]:
        rig.run("alert", "add", name, "--stream", "beds", *flags, *webhook.flags)
    eventually(lambda: webhook.notices)
    store(rig, [header, ["north", midnight + 1, 3.5, 6, "False"]])
    eventually(lambda: len(webhook.notices) == 3)
    assert {(notice["alert"], notice["device"]) for notice in webhook.notices} == {("warm", None), ("odd", "north"), ("wilting", "north")}


def test_trees_that_learned_from_a_published_file_raise_an_alert(dataset, tmp_path):
    table = dataset("ai4i2020.csv")
    overloaded = "Type,Air temperature [K],Process temperature [K],Rotational speed [rpm],Torque [Nm],Tool wear [min]\n"
    (tmp_path / "mill.csv").write_text(overloaded + "L,300,310,1400,75,220\n")
    with Rig(os.environ["PRIVIOT"], tmp_path) as rig:
        rig.run("init")
        rig.run("import", str(table), "--stream", "machines")
        rig.run(
            *("train", "machines", "--target", "Machine failure", "--model", "trees"),
            *("--exclude", "UDI,TWF,HDF,PWF,OSF,RNF", "--recall", "0.8", "-o", "failure.json"),
            *("--derive", 'power="Torque [Nm]" * "Rotational speed [rpm]"'),
            *("--derive", 'warming="Process temperature [K]" - "Air temperature [K]"'),
        )
        assert json.loads((tmp_path / "failure.json").read_text())["holdout"]["average_precision"] > 0.85
        rig.run("alert", "add", "failing", "--stream", "machines", "--model", "failure.json")
        _, bridge = rig.start("bridge", "machines", "--metrics", "127.0.0.1:0")
        rig.run("import", "mill.csv", "--stream", "machines", "--device", "mill")
        eventually(lambda: samples(bridge).get(("priviot_alert", "machines", "mill", "failing")) == 1)
