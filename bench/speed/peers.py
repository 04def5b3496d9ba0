"""The peers' fits, each at the loosest tolerance and the thread count that serve it best."""

import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from glum import GeneralizedLinearRegressor
from measure import once
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from threadpoolctl import ThreadpoolController

Array = NDArray[np.float64]
Maker = Callable[[float], Any]
Loss = Callable[[Array, Array], float]
# Made once, since finding the libraries takes milliseconds that are no part of a fit.
THREADS = ThreadpoolController()
SAME_LOSS = 1e-8
TOLERANCES = [1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-8]
# A peer that takes longer is out of the race, and is not run again.
SLOW_SECONDS = 4.0

LINEAR: dict[str, Maker] = {
    "LinearRegression": lambda _: LinearRegression(),
    "Ridge (Cholesky)": lambda _: Ridge(alpha=1e-9, solver="cholesky"),
    "glum": lambda tolerance: GeneralizedLinearRegressor(alpha=0, gradient_tol=tolerance),
}


def logistic_makers(l2: float = 0, rows: int = 1) -> dict[str, Maker]:
    def scikit_learn(solver: str, tolerance: float) -> Any:
        return LogisticRegression(C=1 / l2 if l2 else 1e12, solver=solver, tol=tolerance, max_iter=1000, random_state=0)

    solvers = ["newton-cholesky", "lbfgs", "newton-cg", "liblinear", "sag", "saga"]
    makers: dict[str, Maker] = {solver: partial(scikit_learn, solver) for solver in solvers}
    makers["glum"] = lambda tolerance: GeneralizedLinearRegressor(family="binomial", alpha=l2 / rows, gradient_tol=tolerance)
    return makers


def sparse(features: Array) -> Any:
    return csr_matrix(features)


def squared_loss(scores: Array, target: Array) -> float:
    return float(np.mean((scores - target) ** 2))


def log_loss(scores: Array, target: Array) -> float:
    return float(np.mean(np.logaddexp(0, scores) - target * scores))


@dataclass
class Problem:
    features: Any
    target: Array
    loss: Loss
    # Coefficients and intercept.
    ours: tuple[Array, float]
    l2: float = 0

    def objective(self, coefficients: Array, intercept: float) -> float:
        penalty = self.l2 * float(coefficients @ coefficients) / (2 * len(self.target))
        return self.loss(self.features @ coefficients + intercept, self.target) + penalty


@dataclass
class Peer:
    model: Any
    features: Any
    target: Array
    threads: int
    seconds: float = 0
    setting: str = ""
    reaches_loss: bool = False

    def fit(self) -> None:
        with THREADS.limit(limits=self.threads), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.model.fit(self.features, self.target)

    def on(self, features: Any, target: Array) -> "Peer":
        return replace(self, features=features, target=target)


def tune(make: Maker, problem: Problem) -> Peer:
    cores = os.cpu_count() or 1
    ours = problem.objective(*problem.ours)
    for tolerance in TOLERANCES:
        peer = Peer(make(tolerance), problem.features, problem.target, cores)
        seconds = once(peer.fit)
        excess = problem.objective(np.ravel(peer.model.coef_), np.ravel(peer.model.intercept_)[0]) / ours - 1
        if excess < -SAME_LOSS:
            raise SystemExit(f"a peer found a loss {-excess:.1e} below ours")
        if excess <= SAME_LOSS or seconds > SLOW_SECONDS:
            break
    threads = cores
    if seconds <= SLOW_SECONDS:
        tried = [(min(once(replace(peer, threads=count).fit) for _ in range(2)), count) for count in {1, cores}]
        seconds, threads = min(tried)
    setting = f"{threads} threads, tolerance {tolerance:g}, loss {excess:+.0e} from ours"
    return replace(peer, threads=threads, seconds=seconds, setting=setting, reaches_loss=excess <= SAME_LOSS)
