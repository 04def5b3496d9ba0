"""The peers' fits, each at the loosest tolerance and the thread count that serve it best."""

import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from glum import GeneralizedLinearRegressor
from measure import once
from numpy.typing import NDArray
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from threadpoolctl import threadpool_limits

Array = NDArray[np.float64]
Maker = Callable[[float], Any]
SAME_LOSS = 1e-8
TOLERANCES = [1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-8]
# A peer that takes longer is out of the race, and is not run again.
SLOW_SECONDS = 4.0

LINEAR: dict[str, Maker] = {
    "LinearRegression": lambda _: LinearRegression(),
    "Ridge (Cholesky)": lambda _: Ridge(alpha=1e-9, solver="cholesky"),
    "glum": lambda tolerance: GeneralizedLinearRegressor(alpha=0, gradient_tol=tolerance),
}


def logistic(solver: str, tolerance: float) -> Any:
    return LogisticRegression(C=1e12, solver=solver, tol=tolerance, max_iter=1000, random_state=0)


LOGISTIC: dict[str, Maker] = {
    solver: partial(logistic, solver) for solver in ["newton-cholesky", "lbfgs", "newton-cg", "liblinear", "sag", "saga"]
}
LOGISTIC["glum"] = lambda tolerance: GeneralizedLinearRegressor(family="binomial", alpha=0, gradient_tol=tolerance)


def squared_loss(scores: Array, target: Array) -> float:
    return float(np.mean((scores - target) ** 2))


def log_loss(scores: Array, target: Array) -> float:
    return float(np.mean(np.logaddexp(0, scores) - target * scores))


@dataclass
class Peer:
    fit: Callable[[], object]
    seconds: float
    setting: str
    reaches_loss: bool


def tune(make: Maker, features: Array, target: Array, loss: Callable[[Array, Array], float], ours: float) -> Peer:
    def fit(model: Any, threads: int) -> None:
        with threadpool_limits(threads), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            model.fit(features, target)

    cores = os.cpu_count() or 1
    for tolerance in TOLERANCES:
        model = make(tolerance)
        seconds = once(partial(fit, model, cores))
        excess = loss(features @ np.ravel(model.coef_) + np.ravel(model.intercept_)[0], target) / ours - 1
        if excess < -SAME_LOSS:
            raise SystemExit(f"a peer found a loss {-excess:.1e} below ours")
        if excess <= SAME_LOSS or seconds > SLOW_SECONDS:
            break
    threads = cores
    if seconds <= SLOW_SECONDS:
        tried = [(min(once(partial(fit, model, count)) for _ in range(2)), count) for count in {1, cores}]
        seconds, threads = min(tried)
    setting = f"{threads} threads, tolerance {tolerance:g}, loss {excess:+.0e} from ours"
    return Peer(partial(fit, model, threads), seconds, setting, excess <= SAME_LOSS)
