"""Fails if a link in these Markdown files leads to no file, or to no heading in it."""

import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.anchors import anchors_plugin

MARKDOWN = MarkdownIt().enable("table").use(anchors_plugin, max_level=6)


@cache
def tokens(page: Path) -> list[Token]:
    blocks = MARKDOWN.parse(page.read_text())
    return [token for block in blocks for token in [block, *(block.children or [])]]


def broken_links(page: Path) -> Iterator[str]:
    for token in tokens(page):
        link = urlsplit(str(token.attrGet("href") or token.attrGet("src") or ""))
        target = page.parent / link.path if link.path else page
        if link.scheme:
            continue
        if not target.exists() or link.fragment and all(own.attrGet("id") != link.fragment for own in tokens(target)):
            yield f"{page}: nothing is at {link.geturl()}"


if __name__ == "__main__":
    sys.exit("\n".join(fault for page in sys.argv[1:] for fault in broken_links(Path(page))) or None)
