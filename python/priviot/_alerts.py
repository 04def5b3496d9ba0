"""Rules that the bridge watches."""

from priviot._caller import Caller
from priviot._convert import Document, Path, listed, path_or_none, single
from priviot._keywords import Length, Names


class Alerts(Caller):
    def add_alert(
        self,
        name: str,
        stream: str,
        *,
        device: Names = (),
        when: str | None = None,
        until: str | None = None,
        hysteresis: float | None = None,
        model: Path | None = None,
        anomaly: bool = False,
        silent: Length | None = None,
        duration: Length | None = None,
        webhook: str | None = None,
    ) -> Document:
        """As `priviot alert add`, whose `--for` is `duration`. `model` is a file, which the bridge reads."""
        condition = {"when": when, "until": until, "hysteresis": hysteresis, "duration": duration}
        watched = {"model": path_or_none(model), "anomaly": anomaly, "silent": silent, "devices": listed(device)}
        request = {"name": single("name", name), "stream": single("stream", stream), "webhook": webhook}
        return dict(self._ask("add_alert", {**request, **condition, **watched}))

    def alerts(self) -> list[Document]:
        """The rules of all streams."""
        return list(self._ask("list_alerts", {}))

    def remove_alert(self, name: str) -> None:
        self._ask("remove_alert", {"name": single("name", name)})
