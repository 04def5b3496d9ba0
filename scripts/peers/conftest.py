import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def priviot(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        command = [os.environ["PRIVIOT"], "--home", "home", "--json", *arguments]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL).stdout)

    run("init")
    return run


@pytest.fixture
def dataset():
    def find(name):
        path = ROOT / os.environ.get("PRIVIOT_TEST_DATA", "../shared/data") / "datasets" / name
        if not path.exists():
            assert os.environ.get("CI") != "true", f"{path} is missing"
            pytest.skip(f"PRIVIOT_TEST_DATA has no {name}")
        return path

    return find
