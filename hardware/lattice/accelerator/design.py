"""What the tools need to know of a configured design."""

import json
from dataclasses import dataclass, field
from pathlib import Path


class Refusal(Exception):
    def __init__(self, cause: str, hint: str) -> None:
        super().__init__(f"error: {cause}\nhint: {hint}")


@dataclass(frozen=True)
class Design:
    module: str
    parameters: dict[str, str]
    in_bytes: int
    out_bytes: int
    has_last: bool
    # The beats of the request whose cycles are reported.
    beats: int
    facts: dict[str, object]
    files: dict[str, str] = field(default_factory=dict)

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        files = {"lattice_top.sv": self._top(), "configuration.json": json.dumps(self.facts) + "\n", **self.files}
        for name, text in files.items():
            path = folder / name
            # An untouched file spares a rebuild.
            if not path.exists() or path.read_text() != text:
                path.write_text(text)

    def _top(self) -> str:
        ports = [
            "input logic aclk",
            "input logic aresetn",
            "input logic s_axis_tvalid",
            "output logic s_axis_tready",
            f"input logic [{8 * self.in_bytes - 1}:0] s_axis_tdata",
            "output logic m_axis_tvalid",
            "input logic m_axis_tready",
            f"output logic [{8 * self.out_bytes - 1}:0] m_axis_tdata",
            *(["output logic m_axis_tlast"] if self.has_last else []),
        ]
        declared = ",\n    ".join(ports)
        parameters = ",\n      ".join(f".{name}({value})" for name, value in self.parameters.items())
        connected = ", ".join("." + port.split()[-1] for port in ports)
        return (
            f"// Written by hardware/lattice/configure.\nmodule lattice_top (\n    {declared}\n);\n"
            f"  {self.module} #(\n      {parameters}\n  ) core (\n      {connected});\nendmodule\n"
        )


def joined(values: list[int], bits: int) -> int:
    """The values side by side, the first in the lowest bits."""
    return sum(value << (bits * place) for place, value in enumerate(values))


def literal(values: list[int], bits: int) -> str:
    return "{" + ", ".join(f"{bits}'h{value:x}" for value in reversed(values)) + "}"
