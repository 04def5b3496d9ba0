"""The calls that only read."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Unpack

from priviot._caller import Caller
from priviot._convert import Document, Path, encode, given, listed, path_or_none, separated, single, text_or_none
from priviot._frames import Library, as_answer, as_frame, check_library
from priviot._keywords import Length, Moment, Names, Rows, Size, chosen_rows
from priviot._model import Model


class Queries(Caller):
    """What a home and an open share both answer."""

    def streams(self) -> list[Document]:
        return list(self._ask("list_streams", {}))

    def stream(self, name: str) -> Document:
        """Its fields, versions and devices, as `Device` takes them."""
        return dict(self._ask("show_stream", {"name": single("name", name)}))

    def devices(self, stream: str | None = None) -> list[Document]:
        return list(self._ask("list_devices", {"stream": single("stream", stream)}))

    def read(self, stream: str, *, library: Library = "pandas", **rows: Unpack[Rows]) -> Any:
        """The readings themselves, with times in UTC. They are decrypted on this machine whatever the engine."""
        check_library(library)
        return as_frame(self._native.export(str(stream), encode(chosen_rows(rows, self.read))), library)

    def latest(self, stream: str, *, device: Names = ()) -> list[Document]:
        """Each device's newest reading."""
        return list(self._ask("show_latest", {"stream": single("stream", stream), "devices": listed(device)})["readings"])

    def query(
        self,
        sql: str,
        parameters: Sequence[object] = (),
        *,
        timezone: str | None = None,
        library: Library = "pandas",
        memory: Size | None = None,
        oblivious: bool | None = None,
        receipt: Path | None = None,
    ) -> Any:
        """The rows of an SQL query, with `parameters` for $1, $2 and so on.

        The `attrs` of a pandas frame say where it was computed, as `priviot query --json` does.
        """
        check_library(library)
        request = {
            "sql": sql,
            "parameters": parameters,
            "timezone": text_or_none(timezone),
            "job": {"memory": text_or_none(memory), "oblivious": oblivious},
            "receipt": path_or_none(receipt),
        }
        parquet, about = self._native.query(encode(request))
        shape, origin = json.loads(about)
        frame = as_answer(parquet, shape["types"], shape["timezone"], library)
        if library == "pandas":
            frame.attrs.update(origin)
        return frame

    def stats(
        self,
        stream: str,
        *,
        fields: Names = (),
        by: Names = (),
        every: Length | None = None,
        no_quantiles: bool = False,
        memory: Size | None = None,
        oblivious: bool | None = None,
        receipt: Path | None = None,
        **rows: Unpack[Rows],
    ) -> Document:
        """Its `groups` summarise each field. `by` takes "device", a label or a category."""
        request = {
            "stream": single("stream", stream),
            "rows": chosen_rows(rows, self.stats),
            "fields": listed(fields),
            "by": listed(by),
            "every": every,
            "no_quantiles": no_quantiles,
            "job": {"memory": text_or_none(memory), "oblivious": oblivious},
            "receipt": path_or_none(receipt),
        }
        return dict(self._ask("stats", request))

    def train(
        self,
        stream: str,
        target: str,
        *,
        features: Names = (),
        exclude: Names = (),
        derive: Names | Mapping[str, str] = (),
        model: Literal["linear", "logistic", "mlp", "trees"] | None = None,
        solver: Literal["exact", "sgd"] = "exact",
        l2: float = 0,
        seed: int = 0,
        epochs: int | None = None,
        units: int | None = None,
        independent: bool = False,
        classify: bool = False,
        class_weight: Literal["balanced"] | Mapping[Any, float] | None = None,
        trees: int | None = None,
        leaves: int | None = None,
        learning_rate: float | None = None,
        holdout: float | None = None,
        holdout_by: Literal["time", "sample", "device"] | None = None,
        test: str | None = None,
        folds: int | None = None,
        recall: float | None = None,
        precision: float | None = None,
        coverage: float | None = None,
        replace_if_better: Path | None = None,
        every: Length | None = None,
        horizon: Length | Iterable[Length] | None = None,
        rolling: Names | Mapping[str, Names] = (),
        lag: Length | Iterable[Length] | Mapping[str, Length | Iterable[Length]] = (),
        aggregate: Names | Mapping[str, str] = (),
        nearest: bool = False,
        fill: Length | None = None,
        calendar: Names = (),
        join: Names = (),
        report: Path | None = None,
        memory: Size | None = None,
        oblivious: bool | None = None,
        receipt: Path | None = None,
        **rows: Unpack[Rows],
    ) -> Model:
        """Fits a model, as `priviot train` does. With `every` or `horizon` it works on a grid of time."""
        fit = {"model": model, "solver": solver, "l2": l2, "seed": seed, "epochs": epochs, "units": units}
        boosting = {"trees": trees, "leaves": leaves, "learning_rate": learning_rate}
        classes = {"classify": classify, "class_weight": listed(class_weight)}
        horizons = ",".join(listed(horizon)) or None
        grid = {"every": every, "horizon": horizons, "nearest": nearest, "fill": fill, "calendar": separated(calendar)}
        request = {
            "stream": single("stream", stream),
            "rows": chosen_rows(rows, self.train),
            "target": single("target", target),
            "features": listed(features),
            "exclude": listed(exclude),
            "derive": listed(derive),
            "fit": {**fit, **boosting, **classes, "independent": independent},
            "holdout": holdout,
            "holdout_by": holdout_by,
            "test": single("test", test),
            "folds": folds,
            "recall": recall,
            "precision": precision,
            "coverage": coverage,
            "replace_if_better": path_or_none(replace_if_better),
            "grid": {**grid, "lag": listed(lag), "rolling": listed(rolling), "aggregate": listed(aggregate), "join": listed(join)},
            "job": {"memory": text_or_none(memory), "oblivious": oblivious},
            "files": {"report": path_or_none(report), "receipt": path_or_none(receipt)},
        }
        return Model(self._ask("train", request))

    def predict(
        self,
        model: Model,
        stream: str,
        *,
        last: int = 1,
        at: Moment | None = None,
        memory: Size | None = None,
        oblivious: bool | None = None,
    ) -> list[Document]:
        """Applies a model to the stream's newest readings."""
        job = {"memory": text_or_none(memory), "oblivious": oblivious}
        newest = encode(given({"last": last, "at": single("at", at), "job": job}))
        return list(json.loads(self._native.predict_stream(encode(model.document), str(stream), newest))["predictions"])

    def predict_history(
        self,
        model: Model,
        stream: str,
        *,
        library: Library = "pandas",
        memory: Size | None = None,
        oblivious: bool | None = None,
        **rows: Unpack[Rows],
    ) -> Any:
        """A frame of the model's predictions beside the real values. The engine makes them."""
        check_library(library)
        span = {"rows": chosen_rows(rows, self.predict_history), "job": {"memory": text_or_none(memory), "oblivious": oblivious}}
        return as_frame(self._native.predict_history(encode(model.document), str(stream), encode(span)), library)

    def anomalies(
        self,
        stream: str,
        model: Model,
        *,
        memory: Size | None = None,
        oblivious: bool | None = None,
        **rows: Unpack[Rows],
    ) -> list[Document]:
        """The episodes in which the model's target was out of the ordinary, the worst first."""
        span = {"rows": chosen_rows(rows, self.anomalies), "job": {"memory": text_or_none(memory), "oblivious": oblivious}}
        return list(json.loads(self._native.anomalies(encode(model.document), str(stream), encode(span)))["episodes"])

