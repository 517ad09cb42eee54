"""Each link of the README and the manual leads somewhere, and the README leads to each page."""

import re

from tests.system.harness import SOURCE

README = SOURCE / "README.md"
PAGES = sorted((SOURCE / "docs").glob("*.md"))


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def links_of(page):
    """The file and the anchor of each link within the checkout."""
    for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", prose_of(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in (README, *PAGES)
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert broken == []


def test_the_readme_leads_to_each_page():
    linked = {target for target, _ in links_of(README)}
    assert PAGES and [page.name for page in PAGES if page.resolve() not in linked] == []
