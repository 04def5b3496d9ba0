"""The commands in a guide's `console` blocks, and what counts as the same output."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

# A comment before a block says that its figures have noise, or follow the clock.
BLOCK = re.compile(r"(?P<varies><!-- figures vary -->\n)?```console\n(?P<body>.*?)```", re.DOTALL)
COMMAND = re.compile(r"^\$ (.*<<'END'\n(?:.*\n)*?END|(?:.*\\\n)*.*)\n", re.MULTILINE)
# A guide shows only the start of an invite, a key or a hash.
LONG_TOKEN = re.compile(r"(priviot://[0-9a-f]{8})\S+|(priviotrecovery1\w{4})\w+|(?<![\w.])([0-9a-f]{8})[0-9a-f]{8,}\b")
SHORT_TOKEN = re.compile(r"(?:priviot://|priviotrecovery1)?[0-9a-z]{4,8}…")
FINGERPRINT = r"\b[0-9a-f]{4}(?:-[0-9a-f]{4}){7}\b"
SHORT_ID = r"(?<![\w.])(?:[0-9a-f]{8}|owner-[0-9a-f]{4})\b"
# The guides' own readings are of March 2026. Any other time is that of the run.
PRESENT = r"(?!2026-03)\d{4}-?\d\d-?\d\dT[\d:.]+Z"
OF_THIS_RUN = re.compile(f"{SHORT_TOKEN.pattern}|{FINGERPRINT}|{SHORT_ID}|{PRESENT}")
FIGURE = re.compile(r"-?\d[\d.]*(?:e-?\d+)?")


@dataclass
class Step:
    command: str
    output: str
    figures_vary: bool

    @property
    def keeps_running(self) -> bool:
        return self.command.endswith(" &")

    def matches(self, output: str) -> bool:
        return self._lasting_words(output) == self._lasting_words(self.output)

    def _lasting_words(self, output: str) -> list[str]:
        output = OF_THIS_RUN.sub("*", output)
        return (FIGURE.sub("#", output) if self.figures_vary else output).split()

    def __str__(self) -> str:
        return f"$ {self.command}\n{self.output}"


def steps(block: re.Match[str]) -> Iterator[Step]:
    _, *parts = COMMAND.split(block["body"])
    for command, output in zip(parts[::2], parts[1::2], strict=True):
        yield Step(command, output, figures_vary=bool(block["varies"]))


def shortened(token: re.Match[str]) -> str:
    return f"{token[1] or token[2] or token[3]}…"
