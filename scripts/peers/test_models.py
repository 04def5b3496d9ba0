"""Compares the command's models with those of other implementations."""

import json
from fractions import Fraction

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def store(priviot, stream, frame):
    frame.to_csv(f"{stream}.csv", index=False)
    priviot("import", f"{stream}.csv", "--stream", stream)


def exact_least_squares(design, target):
    """The normal equations in rational arithmetic, which loses nothing."""
    rows = [[Fraction(value) for value in row] for row in np.column_stack([design, target])]
    size = design.shape[1]
    system = [[sum(row[i] * row[j] for row in rows) for j in range(size + 1)] for i in range(size)]
    for pivot in range(size):
        system[pivot] = [value / system[pivot][pivot] for value in system[pivot]]
        for other in set(range(size)) - {pivot}:
            system[other] = [a - system[other][pivot] * b for a, b in zip(system[other], system[pivot])]
    return np.array([float(row[-1]) for row in system])


@pytest.mark.parametrize("degree", range(5, 11))
@pytest.mark.parametrize("start, end, noise", [(0, 20, 0), (0, 1, 0), (-9, -3, 0.003), (0, 20, 100), (-1, 1, 0.1)])
def test_polynomials_have_the_digits_of_a_qr_fit_or_a_warning(priviot, degree, start, end, noise):
    design = np.vander(np.linspace(start, end, 41), degree + 1, increasing=True)
    target = design.sum(axis=1) + noise * np.random.default_rng(degree).normal(size=len(design))
    store(priviot, "s", pd.DataFrame(design[:, 1:]).add_prefix("p").assign(y=target))
    truth = exact_least_squares(design, target)
    q, r = np.linalg.qr(design)
    qr_error = np.abs(np.linalg.solve(r, q.T @ target) / truth - 1).max()
    for memory in ["1GiB", "1MiB"]:
        model = priviot("train", "s", "--target", "y", "--memory", memory)
        if all(warning["code"] != "ill_conditioned" for warning in model["warnings"]):
            ours = np.array([model["intercept"], *model["coefficients"].values()])
            assert np.abs(ours / truth - 1).max() <= max(qr_error, 1e-14)


def compare_perceptrons(priviot, frame, target, peer, metric):
    test = frame.sample(frac=0.2, random_state=0)
    train = frame.drop(test.index)
    store(priviot, "train", train)
    store(priviot, "test", test)
    ours = priviot("train", "train", "--target", target, "--model", "mlp", "--test", "test")["holdout"][metric]
    features = pd.get_dummies(frame.drop(columns=target), drop_first=True, dtype=float)
    peer = make_pipeline(StandardScaler(), peer).fit(features.loc[train.index], train[target])
    if metric == "auc":
        theirs = roc_auc_score(test[target], peer.predict_proba(features.loc[test.index])[:, 1])
    else:
        theirs = r2_score(test[target], peer.predict(features.loc[test.index]))
    print(f"held-out {metric} of {target}: ours {ours:.4f}, scikit-learn {theirs:.4f}")
    assert ours > theirs - 0.02


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_perceptron_classifies_machine_failures_like_scikit_learn(priviot, dataset):
    frame = pd.read_csv(dataset("ai4i2020.csv")).loc[:, "Type":"Machine failure"]
    compare_perceptrons(priviot, frame, "Machine failure", MLPClassifier(random_state=0), "auc")


def test_the_perceptron_predicts_bike_rentals_like_scikit_learn(priviot, dataset):
    frame = pd.read_csv(dataset("hour.csv")).drop(columns=["instant", "dteday", "casual", "registered"])
    # With the target left in its own units, the peer does much worse in its 200 epochs.
    peer = TransformedTargetRegressor(MLPRegressor(random_state=0), transformer=StandardScaler())
    compare_perceptrons(priviot, frame, "cnt", peer, "r2")


@pytest.mark.parametrize("target", ["y", "high"])
@pytest.mark.parametrize("flags", [[], ["--model", "mlp", "--epochs", "10"]])
def test_onnxruntime_reproduces_predict(priviot, target, flags):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": random.normal(1e6, 5, 300), "site": random.choice(["x", "y=z", "é"], 300)})
    frame["y"] = frame["a"] - 1e6 + 3 * (frame["site"] == "é") + random.normal(0, 4, 300)
    frame["high"] = np.where(frame["y"] > 0, "up", "down")
    store(priviot, "s", frame)
    for name in ["model.json", "model.onnx"]:
        priviot("train", "s", "--target", target, "--features", "a,site", "-o", name, *flags)
    onnx.checker.check_model("model.onnx", full_check=True)
    session = onnxruntime.InferenceSession("model.onnx")
    terms = json.loads(session.get_modelmeta().custom_metadata_map["terms"])
    columns = [frame[term["field"]] == term["level"] if term["level"] else frame[term["field"]] for term in terms]
    (theirs,) = session.run(None, {"features": np.column_stack(columns).astype(float)})
    ours = priviot("predict", "model.json", "s.csv")
    np.testing.assert_allclose(theirs[:, 0], [row["prediction" if row["probability"] is None else "probability"] for row in ours["predictions"]], rtol=1e-8, atol=1e-8)
