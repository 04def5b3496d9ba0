from __future__ import annotations

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

from priviot import _native
from priviot._caller import owner
from priviot._convert import Document, Path, encode, expanded
from priviot._errors import InputError, UsageError
from priviot._frames import as_file, as_frame
from priviot._keywords import Reading, reading_options

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True, repr=False)
class Summary:
    """Text in a terminal, and tables in a notebook."""

    text: str
    html: str

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return self.html


def _array(values: object) -> NDArray[Any]:
    import numpy

    return numpy.asarray(values)


class Model:
    """A trained model. `document` is what `priviot train -o` writes."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self._summary = Summary(*_native.summarise(encode(document)))

    @classmethod
    def load(cls, path: Path) -> Model:
        """From a JSON file of `save` or of `priviot train -o`."""
        return cls(json.loads(_native.load_model(expanded(path))))

    def save(self, path: Path) -> None:
        """As ONNX if the name ends in .onnx, and else as JSON, which `load` and the command read."""
        _native.save_model(encode(self.document), expanded(path))

    def __repr__(self) -> str:
        return f"<priviot.Model: {self._summary.text.splitlines()[0]}; trust {self.trust}>"

    def summary(self) -> Summary:
        return self._summary

    @property
    def trust(self) -> str:
        """Where it was trained: "local", "simulated" or a kind of enclave."""
        return str(self.document["trust"])

    @property
    def terms_(self) -> list[str]:
        """The names of the coefficients. A category has one for each level but its first, or in trees for each."""
        return [term["field"] if term["level"] is None else f"{term['field']}={term['level']}" for term in self.document["terms"]]

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        return _array([column["name"] for column in self.document["inputs"]]).astype(object)

    @property
    def intercept_(self) -> Any:
        """A number, or with more than two classes an array of one for each."""
        if "by_class" in self.document:
            return _array([line["intercept"] for line in self.document["by_class"]])
        if self.document["intercept"] is None:
            raise AttributeError("this model has no coefficients; see document['network'] or document['forest']")
        return float(self.document["intercept"])

    @property
    def coef_(self) -> NDArray[Any]:
        """In the order of `terms_`, and in the readings' units. With more than two classes, a row for each."""
        if "by_class" in self.document:
            return _array([list(line["coefficients"].values()) for line in self.document["by_class"]])
        return _array([self.intercept_, *self.document["coefficients"].values()])[1:]

    @property
    def importances_(self) -> dict[str, float]:
        """Each field's share of what the trees gained, the largest first."""
        if "forest" not in self.document:
            raise AttributeError("only trees have importances")
        return dict(self.document.get("importances", {}))

    @property
    def classes_(self) -> NDArray[Any]:
        if self.document["classes"] is None:
            raise AttributeError("only a classifier has classes")
        return _array(self.document["classes"])

    def _by_name(self, array: Any) -> Document:
        names = self.feature_names_in_
        if not all(hasattr(row, "__len__") and len(row) == len(names) for row in array):
            hint = f"give each row a value of {', '.join(names)}, or pass a frame"
            raise InputError("bad_input", f"the model reads rows of {len(names)} values", hint)
        return {name: [row[name if isinstance(row, dict) else place] for row in array] for place, name in enumerate(names)}

    def _columns(self, rows: object, reading: Reading) -> list[NDArray[Any]]:
        if isinstance(rows, list) or hasattr(rows, "__array_interface__") and not hasattr(rows, "columns"):
            rows = self._by_name(rows)
        with as_file(rows, reading, only=list(self.feature_names_in_)) as (file, _):
            table = owner().predict_file(encode(self.document), file, encode(reading_options(reading, self.predict)))
        return [column.to_numpy() for column in as_frame(table, "arrow").columns[-1 - self._figures() :]]

    def _figures(self) -> int:
        """The number of columns that follow a prediction."""
        classes = self.document["classes"]
        if classes is None:
            return 2 if "interval" in self.document else 0
        return 1 if len(classes) == 2 else 1 + len(classes)

    def predict(self, rows: object, **reading: Unpack[Reading]) -> NDArray[Any]:
        """Of a frame or a file with the model's fields, or of an array in the order of `feature_names_in_`.

        A row that misses an input, or has a level that training never saw, gets NaN or None. Trees take both.
        """
        return self._columns(rows, reading)[0]

    def predict_proba(self, rows: object, **reading: Unpack[Reading]) -> NDArray[Any]:
        """One column for each of `classes_`."""
        if self.document["classes"] is None:
            raise AttributeError("only a classifier gives probabilities")
        _, positive, *of_each = self._columns(rows, reading)
        return _array(of_each or [1 - positive, positive]).T

    def predict_interval(self, rows: object, **reading: Unpack[Reading]) -> NDArray[Any]:
        """A column of lower bounds and one of upper."""
        if "interval" not in self.document:
            raise AttributeError("only a model that was trained with coverage= has intervals")
        return _array(self._columns(rows, reading)[1:]).T

    def to_sklearn(self) -> Any:
        """A fitted scikit-learn pipeline that takes a pandas frame, and needs no priviot.

        It raises ValueError for a row that misses an input, or has a level that training never saw.
        """
        from priviot._sklearn import pipeline

        if any(key in self.document for key in ("forest", "derived", "threshold")):
            cause = "a scikit-learn pipeline would lack this model's trees, derived features or threshold"
            raise UsageError("usage", cause, "use predict(), or save it as ONNX")
        return pipeline(self.document)
