from __future__ import annotations

import json
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from priviot import _native
from priviot._convert import Document, Path, as_file, as_frame, encode, warn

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
        self.document, self._summary = document, Summary(*_native.summarise(encode(document)))

    @classmethod
    def load(cls, path: Path) -> Model:
        with open(path, encoding="utf-8-sig") as file:
            return cls(json.load(file))

    def save(self, path: Path) -> None:
        with open(path, "w", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            json.dump(self.document, file, indent=2)

    def __repr__(self) -> str:
        return f"<priviot.Model: {self._summary.text.splitlines()[0]}; trust {self.trust}>"

    def summary(self) -> Summary:
        return self._summary

    @property
    def trust(self) -> str:
        return str(self.document["trust"])

    @property
    def terms_(self) -> list[str]:
        """The names of the coefficients. A category has one for each level but its first."""
        return [term["field"] if term["level"] is None else f"{term['field']}={term['level']}" for term in self.document["terms"]]

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        return _array([column["name"] for column in self.document["inputs"]]).astype(object)

    @property
    def intercept_(self) -> float:
        if self.document["intercept"] is None:
            raise AttributeError("a perceptron has no coefficients; its weights are in document['network']")
        return float(self.document["intercept"])

    @property
    def coef_(self) -> NDArray[Any]:
        """In the order of `terms_`, and in the readings' units."""
        return _array([self.intercept_, *self.document["coefficients"].values()])[1:]

    @property
    def classes_(self) -> NDArray[Any]:
        if self.document["classes"] is None:
            raise AttributeError("only a classifier has classes")
        return _array(self.document["classes"])

    def _columns(self, rows: object) -> list[NDArray[Any]]:
        if isinstance(rows, list) or hasattr(rows, "__array_interface__") and not hasattr(rows, "columns"):
            rows = {name: list(column) for name, column in zip(self.feature_names_in_, zip(*rows, strict=True), strict=True)}  # type: ignore[misc]
        with as_file(rows) as file:
            table, warnings = _native.predict(encode(self.document), file)
        warn(json.loads(warnings))
        added = as_frame(table, "arrow").columns[-2 if self.document["classes"] else -1 :]
        return [column.to_numpy() for column in added]

    def predict(self, rows: object) -> NDArray[Any]:
        """Of a frame or a file with the model's fields, or of an array in the order of `feature_names_in_`."""
        values = self._columns(rows)[0]
        return values if self.document["classes"] else values.astype(float)

    def predict_proba(self, rows: object) -> NDArray[Any]:
        """One column for each of `classes_`."""
        if self.document["classes"] is None:
            raise AttributeError("only a classifier gives probabilities")
        positive = self._columns(rows)[1].astype(float)
        return _array([1 - positive, positive]).T

    def to_sklearn(self) -> Any:
        """A fitted scikit-learn pipeline that takes a pandas frame, and needs no priviot."""
        from priviot._sklearn import pipeline

        return pipeline(self)
