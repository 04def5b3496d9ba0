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
        model: Literal["linear", "logistic", "mlp"] | None = None,
        solver: Literal["exact", "sgd"] = "exact",
        l2: float = 0,
        seed: int = 0,
        epochs: int | None = None,
        units: int | None = None,
        independent: bool = False,
        holdout: float | None = None,
        holdout_by: Literal["time", "sample", "device"] | None = None,
        test: str | None = None,
        every: Length | None = None,
        horizon: Length | None = None,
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
        grid = {"every": every, "horizon": horizon, "nearest": nearest, "fill": fill, "calendar": separated(calendar)}
        request = {
            "stream": single("stream", stream),
            "rows": chosen_rows(rows, self.train),
            "target": single("target", target),
            "features": listed(features),
            "exclude": listed(exclude),
            "fit": {**fit, "independent": independent},
            "holdout": holdout,
            "holdout_by": holdout_by,
            "test": single("test", test),
            "grid": {**grid, "lag": listed(lag), "aggregate": listed(aggregate), "join": listed(join)},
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

