import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted(
    page
    for pattern in ("*.md", "core/**/*.md", "docs/**/*.md", "plugins/**/*.md", "tests/**/*.md")
    for page in ROOT.glob(pattern)
    if ".pytest_cache" not in page.parts
)


def parse(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def links(page):
    for block in parse(page):
        for token in (block, *(block.children or ())):
            if token.type.startswith("html"):
                yield from re.findall(r'(?:href|src)="([^"]*)"', token.content)
            yield from filter(None, map(token.attrGet, ("href", "src")))


def anchors(page):
    """A page's headings, as GitHub turns them into anchors."""
    tokens = parse(page)
    titles = (tokens[i + 1] for i, token in enumerate(tokens) if token.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title.content.lower()).replace(" ", "-") for title in titles}


def is_dead(link, page):
    url = urlsplit(link)
    if url.scheme or url.netloc:
        return False
    target = (page.parent / unquote(url.path)).resolve() if url.path else page
    if not target.exists() or not target.is_relative_to(ROOT):
        return True
    return (
        bool(url.fragment)
        and target.suffix == ".md"
        and unquote(url.fragment) not in anchors(target)
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_no_relative_link_is_dead(page):
    assert [link for link in links(page) if is_dead(link, page)] == []
