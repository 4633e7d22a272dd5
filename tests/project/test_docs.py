import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def links(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\(([^)#\s]+)[^)]*\)", prose)
    return {(page.parent / target).resolve() for target in targets if "://" not in target}


def test_every_link_leads_to_a_file():
    assert [(page.name, str(to)) for page in PAGES for to in links(page) if not to.exists()] == []


def test_every_page_is_linked_from_another():
    linked = {target for page in PAGES for target in links(page) - {page}}
    assert [page.name for page in PAGES[1:] if page not in linked] == []
