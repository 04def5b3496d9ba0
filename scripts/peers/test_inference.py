"""Holds logistic fits of awkward classes, and errors of autocorrelated rows, to other implementations."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, signal, stats
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from statsmodels.stats.sandwich_covariance import cov_nw_panel


def store(priviot, stream, frame, *flags):
    frame.to_csv(f"{stream}.csv", index=False)
    priviot("import", f"{stream}.csv", "--stream", stream, "--rows-per-frame", "100", *flags)


def is_separable(features, target):
    """Whether some direction moves no row towards the wrong class, and some row towards its own."""
    signed = np.unique(sm.add_constant(features) * np.where(target, 1.0, -1.0)[:, None], axis=0)
    best = optimize.linprog(-signed.sum(axis=0), A_ub=-signed, b_ub=np.zeros(len(signed)), bounds=(-1, 1))
    return -best.fun > 1e-5


def check_logistic(model, frame):
    """Returns whether the classes were separable."""
    names = list(model["coefficients"])
    target = frame[model["target"]].to_numpy(float)
    scaler = StandardScaler().fit(frame[names].to_numpy(float))
    features = scaler.transform(frame[names].to_numpy(float))
    ours = np.array(list(model["coefficients"].values())) * scaler.scale_
    codes = [warning["code"] for warning in model["warnings"]]
    separable = is_separable(features, target)
    assert ("separation" in codes) == separable, names
    if separable:
        peer = LogisticRegression(C=100, solver="newton-cholesky", tol=1e-13, max_iter=1000).fit(features, target)
        np.testing.assert_allclose(ours, peer.coef_[0], rtol=1e-4, atol=1e-5)
        assert model["p_values"] == {}
        return True
    # Its plain Newton steps overshoot on a rare class, so it starts from scikit-learn's fit.
    near = LogisticRegression(C=1e4, max_iter=1000).fit(features, target)
    peer = sm.Logit(target, sm.add_constant(features)).fit([*near.intercept_, *near.coef_[0]], maxiter=200, disp=False)
    np.testing.assert_allclose(ours, peer.params[1:], rtol=1e-6, atol=1e-8)
    if "autocorrelated" not in codes:
        np.testing.assert_allclose(np.array(list(model["standard_errors"].values())) * scaler.scale_, peer.bse[1:], rtol=1e-5)
    return False


def test_machine_failures_with_any_features_and_split(priviot, dataset):
    frame = pd.read_csv(dataset("ai4i2020.csv")).drop(columns=["Product ID", "Type"])
    frame = frame.rename(columns={frame.columns[0]: "place"})
    store(priviot, "s", frame, "--start", "2026-01-01", "--interval", "1m")
    random = np.random.default_rng(0)
    verdicts = []
    for _ in range(60):
        target = random.choice(["Machine failure", "Machine failure", "RNF", "TWF", "OSF"])
        names = random.choice(frame.columns.drop(target), random.integers(1, 12), replace=False)
        share = random.choice([0.1, 0.2, 0.3, 0.5, 0.8])
        model = priviot("train", "s", "--target", target, "--features", ",".join(names), "--holdout", str(share))
        verdicts.append(check_logistic(model, frame[: model["rows"]["used"]]))
    assert set(verdicts) == {False, True}


def test_rare_classes_and_rare_features(priviot):
    verdicts = []
    for seed in range(60):
        random = np.random.default_rng(seed)
        rows = random.choice([60, 500, 5000])
        frame = pd.DataFrame({f"x{n}": random.standard_t(3, rows) * 10.0 ** random.integers(-2, 4) for n in range(random.integers(1, 5))})
        score = (frame / frame.std()) @ random.normal(0, 1.5, frame.shape[1]) - random.uniform(2, 7)
        for n in range(random.integers(0, 4)):
            frame[f"flag{n}"] = (random.permutation(rows) < random.integers(2, 25)).astype(int)
            score += random.uniform(0, 9) * frame[f"flag{n}"]
        frame["y"] = (score + random.logistic(size=rows) > 0).astype(int)
        frame.loc[random.integers(rows), "y"] = 1
        store(priviot, f"s{seed}", frame)
        verdicts.append(check_logistic(priviot("train", f"s{seed}", "--target", "y"), frame))
    assert set(verdicts) == {False, True}


@pytest.mark.parametrize("lengths", [[4000], [2500, 3, 40, 1500], [25] * 120, [150_000]])
@pytest.mark.parametrize("target", ["y", "high"])
def test_newey_west_errors_are_those_of_statsmodels(priviot, lengths, target):
    random = np.random.default_rng(len(lengths))
    rows = sum(lengths)
    names = [f"x{n}" for n in range(9 if rows > 100_000 else 2)]
    frame = pd.DataFrame(signal.lfilter([1], [1, -0.8], random.normal(size=(rows, len(names) + 1)), axis=0), columns=[*names, "y"])
    frame["y"] += 0.3 * frame["x0"]
    frame["high"] = (frame["y"] > 1).astype(int)
    frame["x1"] = 1000 + 50 * frame["x1"]
    frame["sensor"] = np.repeat([f"d{n:03}" for n in range(len(lengths))], lengths)
    store(priviot, "s", frame, "--device-column", "sensor")
    model = priviot("train", "s", "--target", target, "--features", ",".join(names))

    design = sm.add_constant(frame[names].to_numpy())
    peer = sm.OLS(frame["y"].to_numpy(), design).fit() if target == "y" else sm.Logit(frame["high"].to_numpy(), design).fit(disp=False)
    ends = np.cumsum(lengths)
    lags = model["newey_west"]["lags"]
    # It fails on lags that no device reaches, and those add nothing but to the others' weights.
    reached = min(lags, max(lengths) - 1)
    covariance = cov_nw_panel(peer, reached, list(zip(ends - lengths, ends)), lambda _: 1 - np.arange(reached + 1) / (lags + 1))
    errors = np.sqrt(np.diag(covariance))
    np.testing.assert_allclose([model["intercept_inference"]["standard_error"], *model["standard_errors"].values()], errors, rtol=1e-6)
    p_values = 2 * stats.t.sf(np.abs(peer.params / errors), model["newey_west"]["degrees_of_freedom"])
    np.testing.assert_allclose(list(model["p_values"].values()), p_values[1:], rtol=1e-3, atol=1e-12)
