"""Lua finds a missing name only on the line that uses it, which a rare branch may hide."""

import re

import pytest

from waiting_room.capacity.scripts import CLOCK, LUA, script_source

DEFINITION = re.compile(r"^local (?:function )?(\w+)", re.MULTILINE)
SHARED = {name for file in LUA.glob("includes/*") for name in DEFINITION.findall(file.read_text())}


def used_too_early(source):
    code = re.sub(r"--.*|'[^'\n]*'", "", source)
    missing = set()
    for name in SHARED:
        # Neither a field nor a table's key.
        use = re.search(rf"(?<!\w)(?<![\w\])][.:]){name}\b(?! = )", code)
        if use and not re.search(rf"local (function |[\w, ]*)\b{name}\b", code[: use.end()]):
            missing.add(name)
    return missing


@pytest.mark.parametrize("name", sorted(file.stem for file in LUA.glob("*.lua")))
def test_a_script_includes_all_that_it_uses(name):
    assert used_too_early(script_source(name, CLOCK)) == set()


def test_a_missing_include_is_noticed():
    assert used_too_early(script_source("read", CLOCK) + "recall('a')") == {"recall"}
