"""Jobs of several parties. Each is named by its hash, which its maker hands to the others."""

import json
import time
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Unpack

from priviot._caller import Caller
from priviot._convert import Document, Path, listed, path_or_none, separated, text_or_none
from priviot._errors import UsageError
from priviot._frames import Library, as_frame, check_library
from priviot._keywords import Length, Names, Rows, Size, chosen_rows
from priviot._model import Model

# Each name with its card. None stands for this home, or for a recipient that is among the parties.
Cards = Names | Mapping[str, Document | None]
TableOrder = Literal["first", "last"]
Ranges = Mapping[str, tuple[float, float]]
Levels = Mapping[str, Iterable[str]]

POLL_SECONDS = 0.25


def _named(cards: Cards) -> list[Document]:
    if isinstance(cards, Mapping):
        return [{"name": name, "card": card} for name, card in cards.items()]
    return [{"name": name} for name in listed(cards)]


def _noise(epsilon: float | None, protect: str | None, max_rows: int | None, ranges: Ranges | None, levels: Levels | None) -> Document:
    return {
        "epsilon": epsilon,
        "protect": protect,
        "max_rows": max_rows,
        "ranges": [[name, [float(end) for end in ends]] for name, ends in (ranges or {}).items()],
        "levels": [[name, listed(own)] for name, own in (levels or {}).items()],
    }


class Jobs(Caller):
    def card(self) -> Document:
        """This home's public keys, for whoever makes a job."""
        return dict(self._ask("show_card", {}))

    def _propose(
        self, work: Document, parties: Cards, recipients: Cards, timeout: Length | None, memory: Size | None, noise: Document | None = None
    ) -> str:
        request = {
            "work": work,
            "noise": noise or {},
            "parties": _named(parties),
            "recipients": _named(recipients),
            "timeout": timeout,
            "memory": text_or_none(memory),
        }
        return str(self._ask("propose_job", request)["job_hash"])

    def new_train_job(
        self,
        target: str,
        features: Names,
        *,
        parties: Cards,
        recipients: Cards,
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
        epsilon: float | None = None,
        protect: str | None = None,
        max_rows: int | None = None,
        range: Ranges | None = None,
        levels: Levels | None = None,
        timeout: Length | None = None,
        memory: Size | None = None,
        **rows: Unpack[Rows],
    ) -> str:
        """One model of all the `parties`' readings. Returns the job's hash; its maker joins like any other.

        With `epsilon` it is private: noise hides each device, or the unit that `protect` names.
        """
        fit = {"model": model, "solver": solver, "l2": l2, "seed": seed, "epochs": epochs, "units": units}
        boosting = {"trees": trees, "leaves": leaves, "learning_rate": learning_rate}
        classes = {"classify": classify, "class_weight": listed(class_weight)}
        work = {
            "target": target,
            "features": separated(features),
            "holdout": holdout,
            "fit": {**fit, **boosting, **classes, "independent": independent},
            "rows": chosen_rows(rows, self.new_train_job),
        }
        noise = _noise(epsilon, protect, max_rows, range, levels)
        return self._propose({"train": work}, parties, recipients, timeout, memory, noise)

    def new_stats_job(
        self,
        fields: Names,
        *,
        parties: Cards,
        recipients: Cards,
        by: str | None = None,
        every: Length | None = None,
        epsilon: float | None = None,
        protect: str | None = None,
        max_rows: int | None = None,
        range: Ranges | None = None,
        levels: Levels | None = None,
        quantiles: bool = False,
        timeout: Length | None = None,
        memory: Size | None = None,
        **rows: Unpack[Rows],
    ) -> str:
        """Statistics of all the `parties`' readings. With `epsilon` they are private, and each has an interval."""
        work = {"fields": separated(fields), "by": by, "every": every, "rows": chosen_rows(rows, self.new_stats_job)}
        noise = {**_noise(epsilon, protect, max_rows, range, levels), "quantiles": quantiles}
        return self._propose({"stats": work}, parties, recipients, timeout, memory, noise)

    def new_circuit_job(
        self,
        circuit: Path | None = None,
        *,
        input: Names,
        parties: Cards,
        recipients: Cards,
        secret_of: str | None = None,
        gates: int | None = None,
        outputs: int | None = None,
        table_order: TableOrder | None = None,
        timeout: Length | None = None,
        memory: Size | None = None,
    ) -> str:
        """A circuit's file, or with none a universal one. `input` names who brings each value, as "north" or "north:16"."""
        work = {"file": path_or_none(circuit), "table_order": table_order, "inputs": listed(input)}
        sizes = {"secret_of": secret_of, "gates": gates, "outputs": outputs}
        return self._propose({"circuit": {**work, **sizes}}, parties, recipients, timeout, memory)

    def new_rule_job(
        self,
        rule: str,
        *,
        parties: Cards,
        recipients: Cards,
        secret_of: str | None = None,
        gates: int | None = None,
        timeout: Length | None = None,
        memory: Size | None = None,
    ) -> str:
        """A rule's text, to run over each of one party's readings. Of a secret one, only the declarations go into the job."""
        work = {"source": rule, "secret_of": secret_of, "gates": gates}
        return self._propose({"rule": work}, parties, recipients, timeout, memory)

    def jobs(self) -> list[Document]:
        """Those that wait for this home. Anyone who has its card can make one."""
        return list(self._ask("list_jobs", {}))

    def job(self, job: str) -> Document:
        """Its `explanation` says what joining would mean, and its `status` whom it waits for."""
        return dict(self._ask("show_job", {"job": job}))

    def join(
        self,
        job: str,
        stream: str | None = None,
        *,
        input: int | Iterable[int] = (),
        rule: str | None = None,
        min_rows: int | None = None,
        min_devices: int | None = None,
        allow: Names = (),
        protect: str | None = None,
        column: Mapping[str, str] | None = None,
        oblivious: bool = True,
        expect: Mapping[str, Document] | None = None,
        circuit: Path | None = None,
        function: Path | None = None,
        program: Path | None = None,
        table_order: TableOrder | None = None,
        store_as: str | None = None,
        stored: str | None = None,
        **rows: Unpack[Rows],
    ) -> Document:
        """Attests the job's enclave, and sends a stream, a circuit's inputs or a secret rule's text. It asks nothing.

        `expect` has the card that each party must have, by its name. `min_rows` is 10 unless given.
        `circuit` is your copy of the job's, which must be the same. `column` has your own names for the job's.
        A private job spends the stream's budget, and one with no noise needs `allow="exact"`.
        """
        if function and rule:
            raise UsageError("usage", "function= cannot be used with rule=", "leave out one of them")
        secrets = {
            "inputs": [f"{value:x}" for value in (input if isinstance(input, Iterable) else [input])],
            "circuit": path_or_none(circuit),
            "function": {"file": path_or_none(function), "rule": rule} if function or rule else None,
            "program": path_or_none(program),
            "table_order": table_order,
            "store_as": store_as,
            "stored": stored,
        }
        request = {
            "job": job,
            "expect": _named(expect or {}),
            "stream": stream,
            "rows": chosen_rows(rows, self.join),
            "min_rows": min_rows,
            "min_devices": min_devices,
            "allow": separated(allow),
            "protect": protect,
            "columns": list((column or {}).items()),
            "no_oblivious": not oblivious,
            "secrets": secrets,
        }
        return dict(self._ask("join_job", request))

    def job_result(self, job: str, *, wait: bool = False, library: Library = "pandas") -> Any:
        """A model, a document of statistics or `outputs`, a rule's frame, or None for a party that is no recipient."""
        check_library(library)
        while wait and self.job(job)["status"]["state"] in ("waiting", "running"):
            time.sleep(POLL_SECONDS)
        kind, text, table = self._native.job_result(job)
        if kind == "rows":
            return as_frame(table, library)
        if kind == "model":
            return Model(json.loads(text))
        return json.loads(text) if kind == "document" else None

    def budgets(self, stream: str | None = None) -> list[Document]:
        """What is left of each stream's privacy budget, and who got what."""
        return list(self._ask("show_budgets", {"stream": stream}))

    def set_budget(
        self, stream: str, epsilon: float | None = None, *, devices: int | None = None, rows: int | None = None
    ) -> Document:
        """Only an admin may. `devices` and `rows` state the stream's size, which other parties may learn."""
        return dict(self._ask("set_budget", {"stream": stream, "epsilon": epsilon, "devices": devices, "rows": rows}))

    def cancel_job(self, job: str) -> None:
        self._ask("cancel_job", {"job": job})

    def forget_input(self, name: str) -> None:
        """Destroys the key of what `join` left at the server under `store_as`."""
        self._ask("forget_input", {"name": name})
