"""Fixtures for the clients of `query --listen`: a home with the stream `beds`, and a server over it."""

import contextlib
import json
import os
import select
import subprocess

import numpy as np
import pandas as pd
import psycopg
import pytest

DEVICES = ["north", "south", "west"]
STEP = pd.Timedelta("10min")


def command(home, *arguments):
    return [os.environ["PRIVIOT"], "--home", home, "--json", *arguments]


@contextlib.contextmanager
def listen(home, password=None, address="127.0.0.1:0", flags=()):
    """Serves the home on a free port, and gives the URL."""
    environment = {name: value for name, value in os.environ.items() if name != "PRIVIOT_QUERY_PASSWORD"}
    if password is not None:
        environment["PRIVIOT_QUERY_PASSWORD"] = password
    arguments = command(home, "query", "--listen", address, *flags)
    with subprocess.Popen(arguments, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as server:
        try:
            assert select.select([server.stdout], [], [], 60)[0], "the server printed no URL"
            line = server.stdout.readline()
            assert line, "the server ended before it listened"
            yield json.loads(line)["url"]
        finally:
            server.kill()


def frame_of(cursor):
    return pd.DataFrame(cursor.fetchall(), columns=[column.name for column in cursor.description])


def assert_same(actual, expected):
    """Compares names and values, whatever the index, the width of a number or the zone of a time."""

    def plain(frame):
        times = frame.select_dtypes("datetimetz")
        in_utc = {name: times[name].dt.tz_convert("UTC").dt.as_unit("us") for name in times}
        return frame.assign(**in_utc).reset_index(drop=True)

    assert not expected.empty
    pd.testing.assert_frame_equal(plain(actual), plain(expected), check_dtype=False, rtol=1e-12, atol=1e-9)


@pytest.fixture(scope="module")
def beds():
    """Four days of readings, ordered by time and device. The nights are cool and use no energy."""
    random = np.random.default_rng(0)
    times = pd.date_range("2024-03-01", "2024-03-05", freq=STEP, tz="UTC", inclusive="left")
    sun = np.maximum(0, -np.cos(2 * np.pi * (times.hour + times.minute / 60).to_numpy() / 24))

    def readings(device, heat):
        temperature = (16 + heat * sun + random.normal(0, 0.5, len(times))).round(2)
        humidity = random.uniform(40, 90, len(times)).round(1)
        humidity[5::50] = np.nan
        energy = (100 + np.cumsum(sun * random.uniform(0, 0.2, len(times)))).round(3)
        fields = {"temperature": temperature, "humidity": humidity, "energy": energy, "vent": temperature > 24}
        return pd.DataFrame({"time": times, "device": device, **fields})

    frames = [readings(device, 11 + 2 * place) for place, device in enumerate(DEVICES)]
    return pd.concat(frames).sort_values(["time", "device"], ignore_index=True)


@pytest.fixture(scope="module")
def home(beds, tmp_path_factory):
    folder = tmp_path_factory.mktemp("listening")
    beds.to_csv(folder / "beds.csv", index=False)
    for arguments in ["init"], ["import", folder / "beds.csv", "--stream", "beds", "--device-column", "device"]:
        subprocess.run(command(folder / "home", *arguments), check=True, stdout=subprocess.DEVNULL)
    return folder / "home"


@pytest.fixture(scope="module")
def url(home):
    with listen(home) as address:
        yield address


@pytest.fixture
def connection(url):
    with contextlib.closing(psycopg.connect(url, connect_timeout=30)) as opened:
        yield opened
