"""The whole of `train --model trees` on sealed readings, beside LightGBM's `fit` on an array."""

import json
import os
import re
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from measure import Home, Results, in_turn, once
from sklearn.metrics import r2_score, roc_auc_score

ROWS, FEATURES, TEST_ROWS = 1_000_000, 20, 100_000
TREES, LEAVES = 100, 31
TIME_TARGET = 1.0
SCORE_LOSS_MAX = 0.01


def table(classify: bool) -> pd.DataFrame:
    """Slopes, a product, a wave and a step, with noise. The training rows come first."""
    random = np.random.default_rng(1)
    x = random.normal(size=(ROWS + TEST_ROWS, FEATURES)).round(6)
    scores = x @ random.normal(0, 0.3, FEATURES) + x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]) + (x[:, 3] > 0.5)
    noisy = scores + random.logistic(size=len(x))
    return pd.DataFrame(x).add_prefix("x").assign(y=(noisy > 0).astype(int) if classify else noisy.round(6))


def race(results: Results, folder: Path, name: str, classify: bool) -> None:
    rows = table(classify)
    home = Home(folder / name)
    for stream, part in [("s", rows[:ROWS]), ("test", rows[ROWS:])]:
        part.to_parquet(folder / f"{stream}.parquet")
        home.run("import", folder / f"{stream}.parquet", "--stream", stream)
    features, target = rows.drop(columns="y").to_numpy(), rows.y.to_numpy()
    training = np.ascontiguousarray(features[:ROWS]), target[:ROWS]

    # It would else try both layouts at the start of each fit.
    make: Any = partial(LGBMClassifier if classify else LGBMRegressor, n_estimators=TREES, num_leaves=LEAVES, verbose=-1)
    peers = {layout: make(n_jobs=os.cpu_count(), **{layout: True}) for layout in ["force_row_wise", "force_col_wise"]}
    layout, peer = min(peers.items(), key=lambda named: once(partial(named[1].fit, *training)))
    train = partial(home.run, "train", "s", "--target", "y", "--model", "trees", "--trees", TREES, "--leaves", LEAVES)
    ours, theirs = in_turn(train, partial(peer.fit, *training), rounds=5)
    results.row(f"{name}; LightGBM, {layout}", f"{ours}; {theirs}")
    results.ratio(f"{name} / LightGBM", ours, theirs, TIME_TARGET)

    if classify:
        metric, expected = "auc", roc_auc_score(target[ROWS:], peer.predict_proba(features[ROWS:])[:, 1])
    else:
        metric, expected = "r2", r2_score(target[ROWS:], peer.predict(features[ROWS:]))
    found = train("--test", "test")["holdout"][metric]
    results.row(f"{name}: {metric} on other rows; LightGBM's", f"{found:.4f}; {expected:.4f}")
    results.at_most(f"{name}: {metric} below LightGBM's", expected - found, SCORE_LOSS_MAX)


def main() -> None:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{processor[1] if processor else 'unknown processor'}, {os.cpu_count()} cores; medians, with their range")
    results = Results()
    with tempfile.TemporaryDirectory(dir="target") as scratch:
        for name, classify in [("regression", False), ("classification", True)]:
            race(results, Path(scratch).resolve(), name, classify)
    print(json.dumps(results.targets))


if __name__ == "__main__":
    main()
