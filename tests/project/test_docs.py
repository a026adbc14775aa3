"""The docs' links lead somewhere, and the README leads to every page."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted((ROOT / "docs").glob("*.md"))


def links_of(page):
    """Each local link's file, and its heading or an empty string."""
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())
    return [((page.parent / (path or page.name)).resolve(), anchor) for path, anchor in links]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_has_its_file_and_heading():
    broken = [
        (page.name, target.name, anchor)
        for page in [*ROOT.glob("*.md"), *PAGES]
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert not broken


def test_the_readme_links_to_every_page():
    assert set(PAGES) <= {target for target, _ in links_of(ROOT / "README.md")}


def test_the_pages_that_the_code_names_exist():
    files = [
        path for folder in ("src", "include", "examples") for path in (ROOT / folder).rglob("*")
    ]
    texts = [path.read_text() for path in files if path.suffix in (".c", ".h", ".py", ".f90")]
    named = {ROOT / name for text in texts for name in re.findall(r"docs/[\w-]+\.md", text)}
    assert named and named <= set(PAGES)
