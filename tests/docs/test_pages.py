import re
from pathlib import Path

from waiting_room.model.queue import QueueSettings
from waiting_room.settings import Settings

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]


def links_in(page):
    for link in re.findall(r"\]\(([^):]+)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = [
        (page.name, target.name, anchor)
        for page in PAGES
        for target, anchor in links_in(page)
        if not target.exists() or (anchor and anchor not in anchors_in(target))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) <= {target for target, _ in links_in(PAGES[0])}


def test_every_setting_is_described():
    service, queue = ((ROOT / "docs" / page).read_text() for page in ("settings.md", "api.md"))
    assert [name for name in Settings.model_fields if f"`{name.upper()}`" not in service] == []
    aliases = [field.alias for field in QueueSettings.model_fields.values()]
    assert [alias for alias in aliases if f"`{alias}`" not in queue] == []
