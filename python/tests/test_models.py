"""Trees, more than two classes, intervals, history and alerts."""

import numpy as np
import pandas as pd
import pytest

import priviot


@pytest.fixture
def table(home):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"time": pd.date_range("2026-01-01", periods=600, freq="1h", tz="UTC"), "a": random.normal(size=600), "b": random.normal(size=600)})
    table = table.assign(y=table.a * table.b + random.normal(0, 0.1, 600), grade=pd.cut(table.a + random.normal(size=600), 3, labels=list("xyz")))
    home.import_table(table, "s")
    return table


@pytest.mark.parametrize("kind", ["logistic", "mlp", "trees"])
def test_each_class_has_a_probability(home, table, kind):
    model = home.train("s", "grade", features=["a", "b"], model=kind, class_weight={"x": 2})
    probabilities = model.predict_proba(table)
    assert probabilities.shape == (600, 3) and list(model.classes_[probabilities.argmax(axis=1)]) == list(model.predict(table))
    if kind == "trees":
        assert list(model.importances_) == ["a", "b"]
        with pytest.raises(priviot.UsageError, match="ONNX"):
            model.to_sklearn()
    else:
        assert model.to_sklearn().predict_proba(table) == pytest.approx(probabilities)


def test_a_derived_feature_needs_only_its_fields(home, table):
    model = home.train("s", "y", features="product", derive={"product": "a * b"}, coverage=0.8)
    assert list(model.feature_names_in_) == ["a", "b"] and model.coef_ == pytest.approx([1], abs=0.02)
    history = home.predict_history(model, "s", start="2026-01-02")
    assert history.actual.to_numpy() == pytest.approx(table.y[24:])
    assert history[["lower", "upper"]].to_numpy() == pytest.approx(model.predict_interval(table[24:]))
    assert home.anomalies("s", model) == []


def test_alerts_are_added_and_removed(home, table):
    home.add_alert("high", "s", when="y > 3", duration="10m")
    assert [alert["rule"] for alert in home.alerts()] == ["y > 3, for 10 min"]
    home.remove_alert("high")
    assert home.alerts() == []
