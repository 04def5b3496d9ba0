import numpy as np
import pandas as pd
import pytest

import priviot


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return priviot.init("home")


@pytest.fixture
def beds():
    random, rows = np.random.default_rng(1), 400
    rain, soil = random.uniform(300, 700, rows), random.choice(["clay", "loam", "sand"], rows)
    return pd.DataFrame(
        {
            "time": pd.date_range("2026-03-01", periods=rows, freq="h", tz="UTC", unit="us"),
            "rain": rain,
            "soil": soil,
            "yield": 2 + rain / 100 + 1.5 * (soil == "loam") + random.normal(0, 0.1, rows),
            "ripe": random.random(rows) < 1 / (1 + np.exp((500 - rain) / 60)),
        }
    )
