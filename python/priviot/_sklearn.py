"""A model's parameters in scikit-learn's estimators."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from priviot._convert import Document


def one_hot(levels: list[str], with_terms: list[str]) -> Any:
    """A column for each of `with_terms`. It raises ValueError at a level that is not among `levels`."""
    # Levels are text, even where a frame has them as numbers.
    as_text = FunctionTransformer(np.asarray, kw_args={"dtype": str})
    every_level = OneHotEncoder(categories=[levels], handle_unknown="error", sparse_output=False)
    chosen = ColumnTransformer([("terms", "passthrough", [levels.index(level) for level in with_terms])])
    return make_pipeline(as_text, every_level, chosen)


def encoder(document: Document) -> Any:
    """One column for each term."""
    steps: list[tuple[str, Any, list[str]]] = []
    example = {}
    kinds = {column["name"]: column["kind"] for column in document["inputs"]}
    # A category that had one level has no term, and must refuse other levels all the same.
    for name in dict.fromkeys([*(term["field"] for term in document["terms"]), *kinds]):
        with_terms = [term["level"] for term in document["terms"] if term["field"] == name]
        kind = kinds.get(name)
        if isinstance(kind, dict):
            steps.append((f"input{len(steps)}", one_hot(kind["category"], with_terms), [name]))
            example[name] = kind["category"][:1]
        elif with_terms:
            steps.append((f"input{len(steps)}", "passthrough", [name]))
            example[name] = [0.0]
    return ColumnTransformer(steps).fit(pd.DataFrame(example))


def perceptron(network: Document, classes: list[object] | None) -> Any:
    weights = np.array(network["hidden_weights"]) / network["deviations"]
    estimator = (MLPClassifier if classes else MLPRegressor)(hidden_layer_sizes=[len(weights)])
    targets = classes or np.zeros(2)
    # One step makes it count as fitted, and its weights are then replaced.
    estimator.partial_fit(np.zeros((len(targets), weights.shape[1])), targets, **({"classes": classes} if classes else {}))
    estimator.coefs_ = [weights.T, np.atleast_2d(network["output_weights"]).T]
    estimator.intercepts_ = [network["hidden_biases"] - weights @ network["means"], np.atleast_1d(network["output_bias"])]
    return estimator


def pipeline(document: Document) -> Any:
    coefficients = np.array(list((document["coefficients"] or {}).values()))
    if "network" in document:
        estimator = perceptron(document["network"], document["classes"])
    elif document["classes"]:
        estimator = LogisticRegression()
        lines = document.get("by_class", [document])
        estimator.coef_ = np.array([list(line["coefficients"].values()) for line in lines])
        estimator.intercept_ = np.array([line["intercept"] for line in lines])
        estimator.classes_ = np.array(document["classes"])
    else:
        estimator = LinearRegression()
        estimator.coef_ = coefficients
        estimator.intercept_ = document["intercept"]
    estimator.n_features_in_ = len(document["terms"])
    return Pipeline([("terms", encoder(document)), ("model", estimator)])
