"""The manual's table of errors lists exactly the codes that the API can answer."""

import ast
import re
from pathlib import Path

import waiting_room
from tests.support.guides import text_of
from waiting_room import errors

KINDS = {kind.__name__: kind for kind in errors.Problem.__subclasses__()}
NEVER_ANSWERED = {
    (409, "conflict"),  # every Conflict is raised with a code of its own
    (409, "name_taken"),  # only commands create tenants
}


def refusals_at(node):
    """Each (status, code) that this piece of source spells out."""
    match node:
        case ast.Call(ast.Name(name), _, keywords) if name in KINDS:
            for keyword in keywords:
                if keyword.arg == "code":
                    yield KINDS[name].status, ast.literal_eval(keyword.value)
        case ast.Tuple([ast.Name(name), ast.Constant(str(code)), *_]) if name in KINDS:
            yield KINDS[name].status, code
        case ast.Call(
            ast.Attribute(_, "explanation") | ast.Name("explanation"),
            [_, ast.Constant(status), ast.Constant(code), *_],
        ):
            yield status, code
        case ast.Assign([ast.Tuple([ast.Name("status"), ast.Name("code")])], value):
            yield ast.literal_eval(value)


def test_the_table_of_errors_is_complete():
    in_source = {
        refusal
        for file in Path(waiting_room.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        for refusal in refusals_at(node)
    }
    in_table = {
        (int(status), code)
        for status, cell in re.findall(r"^\| (\d+) \|(.*?)\|", text_of("api.md#errors"), re.M)
        for code in re.findall(r"`(\w+)`", cell)
    }
    assert in_table == in_source - NEVER_ANSWERED
