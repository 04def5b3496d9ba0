import inspect
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.linear_model import LinearRegression

import priviot
from priviot._keywords import Reading, Rows

pytestmark = pytest.mark.filterwarnings("ignore::priviot.ResultWarning")
COMMAND = [sys.executable, "-m", "priviot"]


def command(*arguments, home="home"):
    return subprocess.run([*COMMAND, "--home", home, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.parametrize("convert", [lambda frame: frame, lambda frame: frame.set_index("time"), pl.from_pandas, pa.table])
def test_a_frame_comes_back_as_it_went_in(home, beds, convert):
    beds.loc[3, "rain"] = None
    assert home.import_table(convert(beds), "beds")["rows"] == len(beds)
    pd.testing.assert_frame_equal(home.read("beds")[beds.columns], beds, check_dtype=False, check_exact=True)
    assert home.read("beds", library="polars", where="soil = loam").height == (beds.soil == "loam").sum()
    assert home.stats("beds")["groups"][0]["fields"]["rain"]["mean"] == pytest.approx(beds.rain.mean(), rel=1e-12)


@pytest.mark.parametrize("compression", ["none", "snappy", "zstd", "gzip", "lz4"])
def test_the_command_reads_and_writes_parquet(home, beds, compression):
    pq.write_table(pa.table(beds), "in.parquet", compression=compression, row_group_size=150)
    command("import", "in.parquet", "--stream", "beds")
    command("export", "beds", "-o", "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet")[beds.columns], beds, check_dtype=False, check_exact=True)


def test_damaged_or_nested_parquet_is_refused_and_stores_nothing(home, beds):
    beds.to_parquet("cut.parquet")
    Path("cut.parquet").write_bytes(Path("cut.parquet").read_bytes()[:-100])
    nested, long = pa.table({"a": [[1], [2]]}), pa.table({"a": pa.DictionaryArray.from_arrays([0] * 50, ["x" * 2**20])})
    for table, cause in [("cut.parquet", "Parquet"), (nested, "lists or records"), (long, "too long")]:
        with pytest.raises(priviot.InputError, match=cause):
            home.import_table(table, "beds")
    assert home.streams() == []


@pytest.mark.parametrize("engine", ["local", "insecure-simulator"])
def test_a_linear_model_is_scikit_learns(home, beds, engine):
    home.import_table(beds, "beds")
    model = priviot.open("home", engine=engine).train("beds", "yield", features=["rain", "soil"])
    terms = pd.get_dummies(beds[["rain", "soil"]], prefix_sep="=")[model.terms_]
    theirs = LinearRegression().fit(terms, beds["yield"])
    np.testing.assert_allclose([model.intercept_, *model.coef_], [theirs.intercept_, *theirs.coef_], atol=1e-9)
    np.testing.assert_allclose(model.predict(beds), theirs.predict(terms), rtol=1e-9)
    assert model.trust == {"local": "local"}.get(engine, "simulated")


@pytest.mark.parametrize(("target", "kind"), [("yield", "linear"), ("yield", "mlp"), ("ripe", "logistic"), ("ripe", "mlp")])
def test_a_saved_model_and_its_pipeline_predict_the_same(home, beds, target, kind):
    home.import_table(beds, "beds")
    home.train("beds", target, features=["rain", "soil"], model=kind).save("model.json")
    model = priviot.Model.load("model.json")
    if target == "ripe":
        np.testing.assert_allclose(model.predict_proba(beds), model.to_sklearn().predict_proba(beds), atol=1e-9)
        assert list(model.predict(beds)) == list(model.to_sklearn().predict(beds))
    else:
        np.testing.assert_allclose(model.predict(beds), model.to_sklearn().predict(beds), rtol=1e-9)


@pytest.mark.parametrize("kind", ["linear", "mlp"])
@pytest.mark.parametrize("stranger", ["peat", None])
def test_a_pipeline_refuses_a_level_that_training_never_saw(home, beds, kind, stranger):
    home.import_table(beds, "beds")
    model = home.train("beds", "yield", features=["rain", "soil"], model=kind)
    pickled = pickle.dumps(model.to_sklearn())
    assert b"priviot" not in pickled
    beds.loc[7, "soil"] = stranger
    assert np.isnan(model.predict(beds)[7])
    with pytest.raises(ValueError, match="unknown categories"):
        pickle.loads(pickled).predict(beds)


def test_a_pipeline_refuses_a_level_that_a_filter_kept_from_training(home, beds):
    home.import_table(beds, "beds")
    model = home.train("beds", "yield", features=["rain", "soil"], where="soil != clay")
    seen = beds[beds.soil != "clay"]
    np.testing.assert_allclose(model.predict(seen), model.to_sklearn().predict(seen), rtol=1e-9)
    with pytest.raises(ValueError, match="clay"):
        model.to_sklearn().predict(beds)


def test_a_summary_keeps_names_as_text(home, beds):
    home.import_table(beds.rename(columns={"rain": "<script>"}), "beds")
    model = home.train("beds", "yield", features="<script>")
    html = model.summary()._repr_html_()
    assert "&lt;script&gt;" in html and "<script>" not in html and "<script>" in repr(model.summary())
    np.testing.assert_allclose(model.predict(np.array([[500.0]])), model.intercept_ + 500 * model.coef_)


def test_errors_are_typed_and_have_a_hint(home, beds):
    home.import_table(beds, "beds")
    for kind, call in [
        (priviot.NotFoundError, lambda: home.read("bed")),
        (priviot.UsageError, lambda: home.train("beds", "yield", model="forest")),
        (priviot.UsageError, lambda: home.stats("beds", begin="1h")),
        (priviot.UsageError, lambda: priviot.open("home", engine="cloud")),
        (priviot.UsageError, lambda: home.train("beds", "yield", lag="1h")),
        (priviot.UsageError, lambda: home.read("beds", library="numpy")),
        (priviot.InputError, lambda: home.import_table(pd.DataFrame({"a": [1, "b"]}), "beds")),
        (priviot.InputError, lambda: home.train("beds", "yield").predict([1.0, 2.0])),
        (priviot.NotFoundError, lambda: priviot.Model.load("none.json")),
        (priviot.ConflictError, lambda: priviot.init("home")),
    ]:
        with pytest.raises(kind, match="hint: ."):
            call()


def test_keywords_are_the_commands_flags(home, beds):
    def flags_of(name):
        return set(re.findall(r"^ +(?:-\w, )?--([\w-]+)", command(name, "-h"), re.MULTILINE))

    def keywords(call, shared):
        names = {*inspect.signature(call).parameters, *shared.__annotations__}
        return {name.replace("_", "-") for name in names}

    elsewhere = {"help", "home", "json", "engine", "key", "output", "format", "no-escape", "from", "to", "no-oblivious"}
    calls = [("import", home.import_table, Reading), ("stats", home.stats, Rows), ("train", home.train, Rows)]
    for name, call, shared in calls:
        assert flags_of(name) - keywords(call, shared) <= elsewhere
    home.import_table(beds.rename(columns={"rain": "--help"}), "-s", device="north")
    chosen = {"start": beds.time[24], "end": beds.time[72].tz_convert("Asia/Tokyo"), "device": ["north"]}
    assert len(home.read("-s", **chosen)) == 48
    assert len(home.stats("-s", by=["device", "soil"], memory="64MiB")["groups"]) == 3
    hour = pd.Timedelta(hours=1)
    model = home.train("-s", "yield", features=pd.Index(["--help"]), horizon=hour, lag=[hour, "2h"], report="r.html")
    assert model.terms_ == ["--help", "--help[-1h]", "--help[-2h]"] and Path("r.html").exists()


def test_a_hint_can_be_followed(home):
    with pytest.raises(priviot.NotFoundError, match="with folder="):
        priviot.open("nowhere")
    with pytest.raises(priviot.UsageError, match="did you mean features="):
        home.train("s", "a", feature="b")
    Path("in.csv").write_text('a,b\n"1,234",2\n')
    with pytest.raises(priviot.InputError, match='decimal="comma"'):
        home.import_table("in.csv", "s")
    home.import_table("in.csv", "s", decimal="comma")
    with pytest.raises(priviot.InputError, match=r"(?s)^the frame, row 2, .*skip_bad_rows=True"):
        home.import_table(pd.DataFrame({"a": [1, np.inf]}), "s")
    with pytest.warns(priviot.ResultWarning) as raised:
        report = home.import_table(pd.DataFrame({"a": [1, np.inf]}), "s", skip_bad_rows=True)
    assert (report["file"], raised[0].message.code, raised[0].filename) == ("frame", "skipped_rows", __file__)
    assert list(home.read("s").a) == [1.234, 1]


def test_the_types_of_pandas_keep_their_meaning(home, beds):
    frame = beds.set_index("time").tz_convert("Europe/Berlin").rename_axis(None)
    frame["plot"] = pd.Categorical(np.arange(len(frame)) % 3 + 9)
    frame["band"] = pd.cut(frame.rain, [0, 500, 900])
    frame["waited"] = pd.to_timedelta(np.arange(len(frame)) * 1500, unit="ms")
    frame["count"] = pd.array([None, *range(1, len(frame))], dtype="Int64")
    before = frame.copy()
    home.import_table(frame, "beds")
    pd.testing.assert_frame_equal(frame, before)
    back = home.read("beds")
    assert list(back.time) == list(beds.time) and list(back.waited[:2]) == [0, 1.5] and np.isnan(back["count"][0])
    assert set(back.band) == {"(0, 500]", "(500, 900]"}
    model = home.train("beds", "yield", features=["rain", "plot"])
    assert model.terms_ == ["rain", "plot=11", "plot=9"]
    untidy = frame.assign(notes=[[1], "a"] * 200, ratio=np.inf)
    np.testing.assert_allclose(model.predict(untidy), model.to_sklearn().predict(frame), rtol=1e-9)


def test_paths_and_the_passphrase_mean_what_they_do_in_a_shell(tmp_path, monkeypatch, beds):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PRIVIOT_PASSPHRASE", "open sesame")
    home = priviot.init("locked")
    monkeypatch.delenv("PRIVIOT_PASSPHRASE")
    with pytest.raises(priviot.PriviotError, match="passphrase"):
        priviot.open("~/locked")
    monkeypatch.chdir("locked")
    home.import_table(beds, "beds")
    home.train("beds", "yield").save("~/model.onnx")
    with pytest.raises(priviot.InputError, match="ONNX"):
        priviot.Model.load(tmp_path / "model.onnx")


def test_a_device_repeats_no_nonce_after_a_restart_and_has_one_sealer(home):
    home.add_stream("rooms", ["time:time", "temperature:i16,scale=0.01"])
    home.enrol("rooms", "hall", "hall.key")
    stream = home.stream("rooms")
    for temperature in [20.5, 21.25]:
        device = priviot.Device("hall.key", stream)
        assert home.ingest([device.seal({"temperature": temperature})]) == 1
        with pytest.raises(priviot.ConflictError):
            priviot.Device("hall.key", stream)
        with pytest.raises(priviot.PriviotError, match="temprature"):
            device.seal({"temprature": 1})
        del device
    assert list(home.read("rooms").temperature) == [20.5, 21.25]
    command("device", "add", "porch", "--stream", "rooms", "--by-gateway", "-o", "porch.key")
    with pytest.raises(priviot.UsageError, match="gateway"):
        priviot.Device("porch.key", stream)
    assert os.stat("hall.key").st_mode & 0o777 == 0o600


def test_a_device_whose_key_file_is_restored_repeats_no_key_stream_and_loses_no_reading(home):
    home.add_stream("rooms", ["time:time", "count:i32"])
    home.enrol("rooms", "hall", "hall.key")
    backup, frames = Path("hall.key").read_bytes(), []
    for count in [1, 1, 2]:
        Path("hall.key").write_bytes(backup)
        frames.append(priviot.Device("hall.key", home.stream("rooms")).seal({"time": 1_700_000_000, "count": count}))
    headers, ciphertexts = {frame[:10] for frame in frames}, {frame[28:-16] for frame in frames}
    assert (len(headers), len(ciphertexts)) == (1, 3)
    assert home.ingest(frames) == 3
    stats = home.stats("rooms")
    assert (stats["groups"][0]["rows"], stats["warnings"]) == (3, [])


def test_another_thread_runs_during_training_and_can_interrupt_it(home, beds):
    home.import_table(pd.concat([beds.drop(columns="time")] * 50, ignore_index=True), "beds")

    def interrupt():
        time.sleep(0.3)
        os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        threading.Thread(target=interrupt).start()
        home.train("beds", "yield", model="mlp", epochs=10_000, units=256)
    signal.signal(signal.SIGINT, previous)
    assert home.stats("beds")["groups"][0]["rows"] == 20_000


def test_the_example_notebook_runs(tmp_path):
    notebook = nbformat.read(Path(__file__).parents[1] / "examples/greenhouse.ipynb", 4)
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=600)
    shown = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("light" in data.get("text/html", "") and "water_use" in data["text/html"] for data in shown)
