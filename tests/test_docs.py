"""The links between the pages, and between them and the code."""

import re

import pytest

from tests.problems import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


def exists(link, page):
    """Whether `link`, as seen from `page`, leads to a file and to a heading in it."""
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    if not anchor or not target.exists():
        return target.exists()
    headings = re.findall(r"^#+ (.*)", prose(target), re.M)
    return anchor in [re.sub(r"[^\w -]", "", own.lower()).replace(" ", "-") for own in headings]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_a_pages_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))
    assert [link for link in links if not exists(link, page)] == []


def test_the_files_that_the_pages_name_exist():
    text = "".join(map(prose, PAGES))
    paths = re.findall(r"`((?:trev_jax|configs|benchmarks|notebooks|tests)/[a-z\d_/.]*)[`:]", text)
    assert paths and [path for path in paths if not (ROOT / path).exists()] == []


def test_the_pages_that_the_code_names_exist():
    folders = ("trev_jax", "configs", "benchmarks")
    code = "".join(p.read_text("utf-8") for own in folders for p in (ROOT / own).rglob("*.py"))
    links = set(re.findall(r"docs/[\w/-]+\.(?:md|png)(?:#[\w-]+)?", code))
    assert links and [link for link in links if not exists(link, PAGES[0])] == []
