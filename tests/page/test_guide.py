"""docs/waiting-page.md says what the page does."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from tests.page.samples import settings_in
from tests.support.guides import code_blocks, text_of
from tests.support.programs import require
from waiting_room.page.screens import SCREENS
from waiting_room_admin import demo


async def test_the_branding_example(api, tmp_path):
    require("curl")
    shutil.copy(Path(demo.__file__).with_name("crest.svg"), tmp_path)
    (example,) = code_blocks("waiting-page.md", "sh")
    names = {"URL": api.url, "API_KEY": api.tenant.api_key, "no_proxy": "*"}
    subprocess.run(["sh", "-c", example], cwd=tmp_path, env=os.environ | names, check=True)

    page = await api.get(f"/wait/{await api.create_queue()}", params={"preview": "sold_out"})
    assert settings_in(page)["screens"]["sold_out"]["title"] == "Full house"
    assert all(part in page.text for part in ["Harbour City FC", "555 0100", "/logo?v="])


def test_every_screen_is_listed():
    section = text_of("waiting-page.md#screens")
    first_cells = "".join(re.findall(r"^\|[^|]*", section, re.MULTILINE))
    assert set(re.findall(r"`(\w+)`", first_cells)) == set(SCREENS)
