"""The bridge with mosquitto, a paho subscriber and Prometheus's own parser."""

import csv
import json
import os
import re
import subprocess
import time
import urllib.parse
import urllib.request

import pytest
from prometheus_client.parser import text_string_to_metric_families
from rig import Rig, eventually, frame_name

# What Home Assistant matches a discovery topic against.
DISCOVERY = re.compile(r"homeassistant/\w+/[a-zA-Z0-9_-]+/config")
DEVICE, FIELD = 'a/b+#"\\\n{{ x }}%2F\uffff', "t/#}{\"é~"


@pytest.fixture
def rig(tmp_path):
    with Rig(os.environ["PRIVIOT"], tmp_path) as rig:
        rig.open()
        yield rig


def ingest(rig, frames):
    (rig.folder / "frames.hex").write_text("".join(frame.hex() + "\n" for frame in frames))
    rig.run("ingest", "frames.hex")


def store(rig, rows):
    with (rig.folder / "rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    rig.run("import", "rows.csv", "--stream", "beds", "--device-column", "bed")


def samples(bridge):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    page = opener.open(f"http://{bridge['metrics']}/metrics").read().decode()
    return {(sample.name, *sample.labels.values()): sample.value for family in text_string_to_metric_families(page) for sample in family.samples}


def newest(messages):
    return {tuple(map(urllib.parse.unquote, message.topic.split("/"))): message.payload for message in list(messages)}


def test_no_reading_is_lost_when_the_bridge_or_the_broker_goes_down(rig):
    frames, messages = rig.sealed_frames(devices=3, readings=40), rig.subscribe("priviot/reading/#")
    ingest(rig, frames[:3])
    process, bridge = rig.start_bridge("--metrics", "127.0.0.1:0")
    for start in range(110, 20, -10):
        ingest(rig, frames[start : start + 10])
        if start % 20:
            process.kill()
            process.wait()
        else:
            process, bridge = rig.start_bridge("--metrics", "127.0.0.1:0")
    process, bridge = rig.start_bridge("--metrics", "127.0.0.1:0")
    seen = samples(bridge)["priviot_last_seen_seconds", "beds", "simulated-1"]
    rig.broker.terminate()
    rig.broker.wait()
    ingest(rig, frames[3:30])
    eventually(lambda: samples(bridge)["priviot_last_seen_seconds", "beds", "simulated-1"] > seen)
    eventually(lambda: samples(bridge)["priviot_bridge_healthy",] == 0)
    rig.start_broker()
    eventually(lambda: {json.loads(message.payload)["frame"] for message in messages} == set(map(frame_name, frames[3:])))

    # Late readings have not displaced the newest.
    value = rig.run("latest", "beds")["readings"][0]["values"]["t"]
    retained = rig.subscribe("priviot/#", "dashboard")
    eventually(lambda: newest(retained).get(("priviot", "state", "beds", "simulated-1", "t")) == str(value))
    assert samples(bridge)["priviot_reading", "beds", "simulated-1", "t"] == value
    eventually(lambda: newest(retained).get(("priviot", "status")) == "online")
    process.terminate()
    assert process.wait() == 0
    eventually(lambda: newest(retained)["priviot", "status"] == "offline")


def test_names_stay_text_and_an_erased_device_is_withdrawn(rig):
    messages = rig.subscribe("#")
    _, bridge = rig.start_bridge("--metrics", "127.0.0.1:0")
    store(rig, [["bed", FIELD, "vent", "t"], [DEVICE, 1.5, "true", 20], [DEVICE, 2.5, "false", 21]])
    eventually(lambda: newest(messages).get(("priviot", "state", "beds", DEVICE, "t")) == "21")
    assert newest(messages)["priviot", "state", "beds", DEVICE, FIELD] == "2.5"
    assert json.loads(newest(messages)["priviot", "reading", "beds", DEVICE])["values"][FIELD] == 2.5
    assert samples(bridge)["priviot_reading", "beds", DEVICE, FIELD] == 2.5

    announced = {json.loads(message.payload)["name"]: message for message in messages if DISCOVERY.fullmatch(message.topic)}
    assert set(announced) == {FIELD, "vent", "t"} and "/binary_sensor/" in announced["vent"].topic
    for message in announced.values():
        config = json.loads(message.payload)
        assert any(other.topic == config["state_topic"] for other in messages)
        assert not any("template" in key for key in config)

    rig.run("device", "erase", DEVICE, "--yes")
    eventually(lambda: newest(messages)["priviot", "state", "beds", DEVICE, FIELD] == "")
    assert ("priviot_reading", "beds", DEVICE, FIELD) not in samples(bridge)


def test_predictions_are_those_of_predict(rig):
    day = 86_400
    # Up to the end of yesterday, and then one of today, in case midnight falls within the test.
    rows = [["north", (int(time.time()) // day - ago) * day, ago * 7 % 11, ago % 5] for ago in range(60, -1, -1)]
    store(rig, [["bed", "time", "t", "sun"], *rows])
    rig.run("train", "beds", "--target", "t", "--features", "t,sun", "--horizon", "1d", "-o", "ahead.json")
    rig.run("train", "beds", "--target", "t", "--features", "sun", "-o", "now.json")
    messages = rig.subscribe("priviot/prediction/#")
    _, bridge = rig.start_bridge("--metrics", "127.0.0.1:0", "--model", "ahead.json", "--model", "now.json")
    eventually(lambda: len(messages) == 2)
    for whose in [("beds", "ahead"), ("beds", "north", "now")]:
        expected = rig.run("predict", f"{whose[-1]}.json", "--stream", "beds")["predictions"][0]["prediction"]
        assert float(newest(messages)["priviot", "prediction", *whose]) == samples(bridge)["priviot_prediction", *whose] == expected


@pytest.mark.parametrize(
    "flags, cause",
    [([], "nowhere"), (["--mqtt", "{}"], "username or password"), (["--mqtt", "{}", "--prefix", "a/#"], "cannot start a topic")],
)
def test_a_mistake_shows_at_once(rig, flags, cause):
    command = rig.command("analyst", "bridge", "beds", *(flag.format(f"mqtt://127.0.0.1:{rig.port}") for flag in flags))
    done = subprocess.run(command, cwd=rig.folder, capture_output=True, text=True, check=False, timeout=60)
    assert done.returncode and cause in done.stderr
