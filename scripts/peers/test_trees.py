"""Trees beside LightGBM, and more than two classes beside scikit-learn."""

import json

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedKFold
from sklearn.preprocessing import StandardScaler

KINDS = ["TWF", "HDF", "PWF", "OSF"]


def bare(file, **options):
    return pd.read_csv(file, header=None, na_values="?", skipinitialspace=True, **options).add_prefix("c")


def machines(file):
    table = pd.read_csv(file)
    table = table.assign(kind=table[KINDS].idxmax(axis=1).where(table[KINDS].any(axis=1), "none"))
    return table.drop(columns=["UDI", "Product ID", "RNF", *KINDS]).rename(columns=lambda name: name.split(" [")[0])


def wine(file):
    return pd.read_csv(file, sep=";")


# Each has its file, how to read that, its target and its metric.
DATA = {
    "housing": ("housing.data", lambda file: bare(file, sep=r"\s+"), "c13", "r2"),
    "cars": ("auto-mpg.data", lambda file: bare(file, sep=r"\s+").drop(columns="c8"), "c0", "r2"),
    "wine": ("winequality-red.csv", wine, "quality", "r2"),
    "parkinsons": ("parkinsons_updrs.data", lambda file: pd.read_csv(file).drop(columns=["subject#", "motor_UPDRS"]), "total_UPDRS", "r2"),
    "bikes": ("hour.csv", lambda file: pd.read_csv(file).drop(columns=["instant", "dteday", "casual", "registered"]), "cnt", "r2"),
    "diabetes": ("pima-indians-diabetes.data", bare, "c8", "auc"),
    "credit": ("crx.data", bare, "c15", "auc"),
    "cancer": ("wdbc.data", lambda file: bare(file).drop(columns="c0"), "c1", "auc"),
    "census": ("adult.data", bare, "c14", "auc"),
    "cards": ("UCI_Credit_Card.csv", lambda file: pd.read_csv(file).iloc[:, 1:].set_axis(range(24), axis=1).add_prefix("c"), "c23", "auc"),
    "occupancy": ("occupancy/datatraining.txt", lambda file: pd.read_csv(file).drop(columns="date"), "Occupancy", "auc"),
    "failure": ("ai4i2020.csv", lambda file: machines(file).drop(columns="kind"), "Machine failure", "auc"),
    "kind of failure": ("ai4i2020.csv", lambda file: machines(file).drop(columns="Machine failure"), "kind", "macro_f1"),
    "grade of wine": ("winequality-red.csv", lambda file: wine(file).assign(quality=lambda own: own.quality.map("grade {}".format)), "quality", "macro_f1"),
    "relationship": ("adult.data", lambda file: bare(file)[:10_000], "c7", "macro_f1"),
}


def store(priviot, stream, frame):
    frame.reset_index(drop=True).to_parquet(f"{stream}.parquet")
    priviot("import", f"{stream}.parquet", "--stream", stream, "--again", "--not-missing", "99999")


def lightgbm_score(features, target, training, test, metric):
    features = features.astype({name: "category" for name in features.select_dtypes(exclude="number")})
    features = features.set_axis([f"x{place}" for place in range(features.shape[1])], axis=1)
    peer = (LGBMRegressor if metric == "r2" else LGBMClassifier)(verbose=-1).fit(features.iloc[training], target.iloc[training])
    features, target = features.iloc[test], target.iloc[test]
    if metric == "auc":
        return metrics.roc_auc_score(target, peer.predict_proba(features)[:, 1])
    predicted = peer.predict(features)
    return metrics.r2_score(target, predicted) if metric == "r2" else metrics.f1_score(target, predicted, average="macro")


@pytest.mark.parametrize("name", DATA)
def test_default_trees_score_within_a_hundredth_of_lightgbms(priviot, dataset, name):
    file, read, target, metric = DATA[name]
    table = read(dataset(file))
    scores = []
    # In a small table, one row of a rare class moves a score by more than a hundredth.
    splits = RepeatedKFold(n_splits=5, n_repeats=3 if len(table) < 2_000 else 1, random_state=0).split(table)
    for fold, (training, test) in enumerate(splits):
        store(priviot, f"training{fold}", table.iloc[training])
        store(priviot, f"test{fold}", table.iloc[test])
        model = priviot("train", f"training{fold}", "--target", target, "--model", "trees", "--test", f"test{fold}")
        assert model["holdout"]["rows"] == len(test)
        scores.append([model["holdout"][metric], lightgbm_score(table.drop(columns=target), table[target], training, test, metric)])
    ours, theirs = np.mean(scores, axis=0)
    print(f"{name}: {metric} {ours:.4f}, and LightGBM's {theirs:.4f}")
    assert ours >= theirs - 0.01


def mixed(rows=3_000):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"a": random.normal(size=rows), "b": random.normal(size=rows), "site": random.choice(list("pqrstuvwxyz"), rows)})
    score = table.a * table.b + table.a + 2 * table.site.isin(list("qsuy")) + random.normal(size=rows)
    return table.assign(number=score, truth=score > 2, grade=pd.cut(score, [-99, -1, 0.5, 3, 99], labels=list("abcd")).astype(str))


@pytest.mark.parametrize("kind, target", [("trees", "number"), ("trees", "truth"), ("trees", "grade"), ("logistic", "grade"), ("mlp", "grade")])
def test_onnx_and_the_engine_give_our_own_predictions(priviot, kind, target):
    table = mixed()[["a", "b", "site", target]]
    if kind == "trees":
        table = table.assign(a=table.a.mask(table.b > 1), site=table.site.mask(table.index % 17 == 0))
    store(priviot, "s", table)
    for file in ["model.json", "model.onnx"]:
        priviot("train", "s", "--target", target, "--model", kind, "-o", file)
    ours = priviot("predict", "model.json", "s.parquet")["predictions"]
    key = {"number": "prediction", "truth": "probability", "grade": "probabilities"}[target]
    expected = np.array([np.atleast_1d(one[key]) for one in ours])

    graph = onnx.load("model.onnx")
    onnx.checker.check_model(graph, full_check=True)
    terms = json.loads({entry.key: entry.value for entry in graph.metadata_props}["terms"])
    columns = [table[term["field"]] if term["level"] is None else table[term["field"]] == term["level"] for term in terms]
    (found,) = onnxruntime.InferenceSession("model.onnx").run(None, {"features": np.column_stack(columns).astype(float)})
    assert found == pytest.approx(expected, abs=1e-6)

    history = priviot("predict", "model.json", "--stream", "s", "--history", "--engine", "insecure-simulator")["predictions"]
    assert np.array([np.atleast_1d(one[key]) for one in history]) == pytest.approx(expected, abs=1e-12)
    assert [one["actual"] for one in history] == pytest.approx(list(table[target]))


@pytest.mark.parametrize("engine", ["local", "insecure-simulator"])
@pytest.mark.parametrize("l2, weights", [(0, None), (1, None), (0.1, "balanced")])
def test_a_multinomial_fit_and_its_scores_equal_scikit_learns(priviot, dataset, engine, l2, weights):
    table = wine(dataset("winequality-red.csv")).assign(quality=lambda own: own.quality.clip(4, 7))
    store(priviot, "s", table)
    flags = ["--class-weight", weights] if weights else []
    model = priviot("train", "s", "--target", "quality", "--model", "logistic", "--l2", str(l2), "--engine", engine, *flags)

    scaler = StandardScaler().fit(table.drop(columns="quality"))
    features = scaler.transform(table.drop(columns="quality"))
    peer = LogisticRegression(C=1 / l2 if l2 else np.inf, solver="newton-cholesky", tol=1e-12, class_weight=weights)
    peer.fit(features, table.quality)
    slopes = (peer.coef_ - peer.coef_.mean(axis=0)) / scaler.scale_
    assert np.array([list(line["coefficients"].values()) for line in model["by_class"]]) == pytest.approx(slopes, rel=1e-6, abs=1e-9)
    intercepts = peer.intercept_ - peer.intercept_.mean() - slopes @ scaler.mean_
    assert [line["intercept"] for line in model["by_class"]] == pytest.approx(intercepts, rel=1e-6)
    assert model["confusion"] == metrics.confusion_matrix(table.quality, peer.predict(features)).tolist()
    assert model["metrics"]["macro_f1"] == pytest.approx(metrics.f1_score(table.quality, peer.predict(features), average="macro"))
    assert model["metrics"]["log_loss"] == pytest.approx(metrics.log_loss(table.quality, peer.predict_proba(features)))


def test_average_precision_and_a_threshold_agree_with_scikit_learn(priviot):
    table = mixed()[["a", "site", "truth"]].round(1)
    store(priviot, "s", table[:2_000])
    store(priviot, "test", table[2_000:])
    model = priviot("train", "s", "--target", "truth", "--test", "test", "--recall", "0.9", "-o", "model.json")
    found = pd.DataFrame(priviot("predict", "model.json", "test.parquet")["predictions"])
    truth = table.truth[2_000:]
    assert model["holdout"]["average_precision"] == pytest.approx(metrics.average_precision_score(truth, found.probability))
    assert model["holdout"]["confusion"] == metrics.confusion_matrix(truth, found.prediction).tolist()
    precision, recall, _ = metrics.precision_recall_curve(truth, found.probability)
    assert model["holdout"]["precision"] == pytest.approx(precision[recall >= 0.9][-1])


@pytest.mark.parametrize("kind", ["linear", "trees"])
@pytest.mark.parametrize("level", [0.5, 0.9])
def test_intervals_cover_within_three_points_of_their_level(priviot, kind, level):
    table = mixed(30_000)[["a", "b", "site", "number"]]
    store(priviot, "s", table[:20_000])
    store(priviot, "later", table[20_000:])
    model = priviot("train", "s", "--target", "number", "--model", kind, "--coverage", str(level), "-o", "model.json")
    found = pd.DataFrame(priviot("predict", "model.json", "--stream", "later", "--history")["predictions"])
    coverages = [model["interval"]["coverage"], found.actual.between(found.lower, found.upper).mean()]
    print(f"at {level}, the holdout and later rows are covered by {coverages}")
    assert coverages == pytest.approx([level, level], abs=0.03)
