import re
from pathlib import Path

DOCS = Path(__file__).parent.parent.parent / "docs"


def code_blocks(page, language):
    text = (DOCS / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
