import json
import pathlib
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Unpack

from priviot import _native
from priviot._caller import Caller, Engine, owner, passphrase_or_usual
from priviot._convert import Document, Path, encode, expanded, given, listed, path_or_none, separated, text_or_none
from priviot._custody import Erasure, Members
from priviot._frames import Library, as_file, as_frame, check_library
from priviot._jobs import Jobs
from priviot._keywords import Length, Moment, Names, Reading, Rows, Size, chosen_rows, reading_options
from priviot._model import Model
from priviot._sharing import Sharing


class Home(Members, Erasure, Sharing, Jobs):
    """One member's keys. `priviot.open` and `priviot.init` make one.

    Keywords are the command's flags, and dictionaries are what its `--json` prints. Rows are chosen by
    `start`, `end`, `device`, `where` and `timezone`.
    """

    def __init__(self, native: _native.Owner, recovery_key: str | None = None) -> None:
        super().__init__(native)
        self._recovery_key = recovery_key

    def __repr__(self) -> str:
        return f"<priviot.Home in {self._native.folder()}>"

    @property
    def recovery_key(self) -> str | None:
        """Only on what `init` returns. Keep it away from this machine."""
        return self._recovery_key

    def streams(self) -> list[Document]:
        return list(self._ask("list_streams", {}))

    def stream(self, name: str) -> Document:
        return dict(self._ask("show_stream", {"name": name}))

    def add_stream(self, name: str, fields: Names) -> None:
        """Each field is as for `priviot stream add`, such as "temperature:i16,scale=0.01"."""
        self._ask("add_stream", {"name": name, "fields": listed(fields)})

    def enrol(self, stream: str, device: str, key_file: Path) -> None:
        """Writes the new device's key to a file that must not exist."""
        self._ask("add_devices", {"stream": stream, "names": {"one": device}, "destination": {"key_file": expanded(key_file)}})

    def devices(self, stream: str | None = None) -> list[Document]:
        return list(self._ask("list_devices", {"stream": stream}))

    def ingest(self, frames: Iterable[bytes]) -> int:
        """Stores what `Device.seal` returns, and gives the number of frames."""
        return self._native.ingest(list(frames), None)

    def import_table(
        self,
        table: object,
        stream: str,
        *,
        device: str | None = None,
        cipher: str | None = None,
        tag_bytes: int | None = None,
        rows_per_frame: int | None = None,
        again: bool = False,
        on_conflict: Literal["keep", "replace", "both"] | None = None,
        fresh: bool = False,
        dry_run: bool = False,
        **reading: Unpack[Reading],
    ) -> Document:
        """Seals the rows of a pandas or Polars frame, an Arrow table or a file.

        It takes every flag of `priviot import`, such as `device_column`, `time_column`, `timezone`,
        `category`, `missing` and `skip_bad_rows`.
        """
        options = reading_options(reading, self.import_table)
        request = {"stream": stream, "device": device, "again": again, "on_conflict": on_conflict, "fresh": fresh}
        sealing = {"cipher": cipher, "tag_bytes": tag_bytes, "rows_per_frame": rows_per_frame, "dry_run": dry_run}
        with as_file(table, reading) as (file, categories):
            options["category"] += categories
            return dict(self._ask("import_files", {**request, **sealing, "files": [file], "reading": options})["files"][0])

    def imports(self, stream: str | None = None) -> list[Document]:
        return list(self._ask("list_imports", {"stream": stream}))

    def read(self, stream: str, *, library: Library = "pandas", **rows: Unpack[Rows]) -> Any:
        """The readings themselves, with times in UTC. They are decrypted on this machine whatever the engine."""
        check_library(library)
        return as_frame(self._native.export(stream, encode(chosen_rows(rows, self.read))), library)

    def latest(self, stream: str, *, device: Names = ()) -> list[Document]:
        """Each device's newest reading."""
        return list(self._ask("show_latest", {"stream": stream, "devices": listed(device)})["readings"])

    def stats(
        self,
        stream: str,
        *,
        fields: Names = (),
        by: Names = (),
        every: Length | None = None,
        memory: Size | None = None,
        oblivious: bool = False,
        receipt: Path | None = None,
        **rows: Unpack[Rows],
    ) -> Document:
        """Its `groups` summarise each field. `by` takes "device", a label or a category."""
        request = {
            "stream": stream,
            "rows": chosen_rows(rows, self.stats),
            "fields": listed(fields),
            "by": listed(by),
            "every": every,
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
        oblivious: bool = False,
        receipt: Path | None = None,
        **rows: Unpack[Rows],
    ) -> Model:
        """Fits a model, as `priviot train` does. With `every` or `horizon` it works on a grid of time."""
        fit = {"model": model, "solver": solver, "l2": l2, "seed": seed, "epochs": epochs, "units": units}
        grid = {"every": every, "horizon": horizon, "nearest": nearest, "fill": fill, "calendar": separated(calendar)}
        request = {
            "stream": stream,
            "rows": chosen_rows(rows, self.train),
            "target": target,
            "features": listed(features),
            "exclude": listed(exclude),
            "fit": {**fit, "independent": independent},
            "holdout": holdout,
            "holdout_by": holdout_by,
            "test": test,
            "grid": {**grid, "lag": listed(lag), "aggregate": listed(aggregate), "join": listed(join)},
            "job": {"memory": text_or_none(memory), "oblivious": oblivious},
            "files": {"report": path_or_none(report), "receipt": path_or_none(receipt)},
        }
        return Model(self._ask("train", request))

    def predict(
        self, model: Model, stream: str, *, last: int = 1, at: Moment | None = None, memory: Size | None = None
    ) -> list[Document]:
        """Applies a model to the stream's newest readings."""
        newest = encode(given({"last": last, "at": at, "job": {"memory": text_or_none(memory)}}))
        return list(json.loads(self._native.predict_stream(encode(model.document), stream, newest))["predictions"])


def open(folder: Path | None = None, *, passphrase: str | None = None, engine: Engine | None = None) -> Home:
    """Opens the home that the command would. With no `engine`, jobs run locally, and joint ones in an enclave."""
    native = owner(folder, passphrase, engine)
    native.unlock()
    return Home(native)


def init(
    folder: Path | None = None,
    *,
    server: str | None = None,
    passphrase: str | None = None,
    engine: Engine | None = None,
) -> Home:
    """Makes a home: on the server of this invite, or with a store of its own. Save its `recovery_key`."""
    native = owner(folder, passphrase, engine)
    return Home(native, native.init(server or None))


def request_membership(folder: Path | None = None, *, passphrase: str | None = None) -> Document:
    """Makes the keys of a newcomer's home. Its `request` goes to an admin, who is read its `fingerprint`."""
    request = {"passphrase": passphrase_or_usual(passphrase)}
    return dict(Caller(owner(folder))._ask("request_membership", request))


def accept_welcome(
    welcome: Document, folder: Path | None = None, *, passphrase: str | None = None, engine: Engine | None = None
) -> Home:
    """Enters the catalogue that an admin's `welcome` names, from the home that made the request."""
    home = Home(owner(folder, passphrase, engine))
    home._ask("accept_welcome", {"welcome": welcome})
    return home


def open_share(file: Path, key: Path, *, engine: Engine | None = None) -> Home:
    """The rows of a share that a reader's key opens, as one stream that is named as the file is, without its suffix."""
    home = Home(owner(engine=engine))
    home._ask("read_share", {"file": expanded(file), "key": expanded(key), "stream": pathlib.Path(file).stem})
    return home
