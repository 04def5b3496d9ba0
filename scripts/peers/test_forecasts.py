"""Compares forecasts with the same recipes in pandas and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

ENGINES = ["local", "insecure-simulator"]


def rmse(errors):
    return np.sqrt(np.mean(np.square(errors)))


def with_lags(grid, lags):
    return pd.concat([grid, *(grid.shift(periods).add_suffix(f"[-{name}]") for name, periods in lags.items())], axis=1)


def compare(model, features, target, held_out):
    complete = features.notna().all(axis=1) & target.notna()
    features, target = features[complete].astype(float), target[complete]
    cut = len(target) - round(held_out * len(target))
    # Standardised, since its solver takes a small column for a redundant one.
    scale = features.std()
    peer = LinearRegression().fit(features[:cut] / scale, target[:cut])
    expected = dict(zip(features.columns, peer.coef_ / scale))
    assert model["coefficients"] == pytest.approx(expected, rel=1e-6, abs=1e-10)
    assert model["intercept"] == pytest.approx(peer.intercept_, rel=1e-6)
    assert model["rows"]["used"] == cut
    if held_out:
        assert model["holdout"]["rmse"] == pytest.approx(rmse(peer.predict(features[cut:] / scale) - target[cut:]), rel=1e-6)
    print(f"largest relative difference: {max(abs(model['coefficients'][name] / expected[name] - 1) for name in expected):.1e}")
    return lambda rows: peer.predict(rows.astype(float) / scale), target[cut:]


@pytest.mark.parametrize("engine", ENGINES)
def test_an_offices_temperature_an_hour_ahead(priviot, dataset, engine):
    files = [dataset(f"occupancy/{name}.txt") for name in ["datatraining", "datatest", "datatest2"]]
    priviot("import", *files, "--stream", "office")
    recipe = ["--target", "Temperature", "--horizon", "1h", "--lag", "1h,2h", "--calendar", "hour", "--fill", "2h"]
    model = priviot("train", "office", *recipe, "--engine", engine, "-o", "model.json")

    grid = pd.concat(pd.read_csv(file, parse_dates=["date"]) for file in files).resample("1h", on="date").mean()
    hours = pd.get_dummies((grid.index + pd.Timedelta("1h")).strftime("hour=%H"), drop_first=True).set_index(grid.index)
    features = pd.concat([with_lags(grid.ffill(limit=2), {"1h": 1, "2h": 2}), hours], axis=1)
    predict, truth = compare(model, features, grid.Temperature.shift(-1), 0.2)
    assert model["holdout"]["no_change"]["rmse"] == pytest.approx(rmse(truth - grid.Temperature.ffill()[truth.index]))

    newest = ["--stream", "office", "--last", "3", "--at", "2015-02-18T10:00:00Z", "--engine", engine]
    found = priviot("predict", "model.json", *newest)["predictions"]
    assert [one["prediction"] for one in found] == pytest.approx(predict(features[-3:]), rel=1e-6)


@pytest.mark.parametrize("engine", ENGINES)
def test_one_mote_from_the_other_three(priviot, dataset, engine):
    file = dataset("wsn-multihop/all_motes.csv")
    priviot("import", file, "--stream", "motes", "--device-column", "mote_id", "--start", "2010-07-10", "--interval", "5s")
    names = [f"{mote}.{field}" for mote in (2, 3, 4) for field in ("temperature", "humidity")]
    recipe = ["--target", "1.temperature", "--features", ",".join(names), "--every", "1m", "--aggregate", "humidity=max"]
    model = priviot("train", "motes", *recipe, "--holdout", "0.2", "--engine", engine)

    motes = pd.read_csv(file).pivot(index="reading", columns="mote_id", values=["temperature", "humidity"])
    motes.columns = [f"{mote}.{field}" for field, mote in motes.columns]
    motes.index = pd.Timestamp("2010-07-10") + pd.to_timedelta(5 * (motes.index - 1), unit="s")
    grid = motes.resample("1min").agg({name: "max" if "humidity" in name else "mean" for name in motes})
    compare(model, grid[names], grid["1.temperature"], 0.2)


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Santiago", "Asia/Kolkata"])
@pytest.mark.parametrize("every, rule, part, label", [("1h", "1h", "hour", "hour=%H"), ("1d", "1D", "weekday", "weekday=%u-%a")])
def test_periods_and_calendars_follow_the_local_clock(priviot, zone, every, rule, part, label):
    times = pd.date_range("2024-02-01", "2024-12-01", freq="23min", tz="UTC")
    readings = pd.DataFrame({"time": times, "rain": np.random.default_rng(0).random(len(times))})
    readings.sample(frac=1, random_state=0).to_csv("rain.csv", index=False)
    priviot("import", "rain.csv", "--stream", "rain")
    recipe = ["--target", "rain", "--horizon", every, "--aggregate", "sum", "--calendar", part, "--timezone", zone]
    model = priviot("train", "rain", *recipe, "--holdout", "0")

    local = readings.set_index("time").tz_convert(zone)
    grid = (local.tz_localize(None) if every == "1d" else local).resample(rule).sum()
    dates = pd.get_dummies((grid.index + pd.Timedelta(rule)).strftime(label).str.lower(), drop_first=True)
    compare(model, pd.concat([grid, dates.set_index(grid.index)], axis=1), grid.rain.shift(-1), 0)


@pytest.mark.parametrize("engine", ENGINES)
def test_rolling_features_over_gaps(priviot, engine):
    random = np.random.default_rng(0)
    readings = pd.DataFrame({"time": pd.date_range("2024-02-01", periods=900, freq="1h", tz="UTC"), "x": random.random(900), "y": random.random(900)})
    readings = readings.assign(x=readings.x.mask(random.random(900) < 0.1)).sample(frac=0.8, random_state=0)
    readings.to_csv("s.csv", index=False)
    priviot("import", "s.csv", "--stream", "s")
    rolling = ["--rolling", "x=mean:6h,min:3h,max:1d,diff:2h"]
    model = priviot("train", "s", "--target", "y", "--features", "x", "--every", "1h", *rolling, "--engine", engine)

    grid = readings.resample("1h", on="time").mean()
    windows = {"x[mean 6h]": grid.x.rolling("6h").mean(), "x[min 3h]": grid.x.rolling("3h").min(), "x[max 1d]": grid.x.rolling("24h").max()}
    compare(model, pd.DataFrame({"x": grid.x, **windows, "x[diff 2h]": grid.x.diff(2)}), grid.y, 0)


@pytest.mark.parametrize("every", ["10m", "1h", "24h"])
@pytest.mark.parametrize("kind", ["linear", "trees"])
def test_no_baseline_beats_the_default_forecast_of_an_office(priviot, dataset, every, kind):
    priviot("import", *(dataset(f"occupancy/{name}.txt") for name in ["datatraining", "datatest", "datatest2"]), "--stream", "office")
    holdout = priviot("train", "office", "--target", "Temperature", "--horizon", "24h", "--every", every, "--model", kind)["holdout"]
    print(f"RMSE {holdout['rmse']:.3f}, and of no change {holdout['no_change']['rmse']:.3f}")
    assert holdout["rmse"] <= holdout["no_change"]["rmse"] * (1 + 1e-9)
