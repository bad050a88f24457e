"""The manual's links lead somewhere, and its commands name settings that exist."""

import re
import shlex
from pathlib import Path

import pytest

from grmp.runs.composing import compose

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


@pytest.mark.parametrize("name", ["generation", "images", "privacy", "training", "audits"])
def test_commands(name):
    text = (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8").replace("\\\n", "")
    lines = re.findall(r"^grmp (.*)", text, re.MULTILINE)
    assert lines
    for overrides in map(shlex.split, lines):
        chosen = dict(each.split("=", 1) for each in overrides)
        names = compose(overrides)["names"]
        assert all(names[group] == chosen[group] for group in chosen.keys() & names)
