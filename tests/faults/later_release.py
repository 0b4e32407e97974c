"""A copy of the service with every kind of addition that a later release may make."""

import shutil
from pathlib import Path

import waiting_room
from waiting_room.model.ticket import Ticket
from waiting_room.stores.postgres.migrate import known_revisions

LUA = """
local earlier_snapshot, earlier_create_ticket = snapshot, create_ticket

snapshot = function(q)
  local fields = earlier_snapshot(q)
  fields.weather = 'fine'
  return fields
end

create_ticket = function(q, t, detail)
  t.stored = {}
  for index = 1, FIELD_COUNT do t.stored[index] = false end
  table.insert(t.stored, 'aisle seat')
  earlier_create_ticket(q, t, detail)
  record(q, 'seat.wished', t.member, nil, {row = 3})
end
"""
MIGRATION = """
from alembic import op

revision, down_revision = "9000", "{}"


def upgrade():
    for table in ("tenants", "queues", "tickets", "events"):
        op.execute(f"ALTER TABLE {{table}} ADD COLUMN later text")
"""


def build(folder):
    """Returns the folder to put on PYTHONPATH."""
    package = shutil.copytree(Path(waiting_room.__file__).parent, folder / "waiting_room")
    with (package / "capacity/lua/includes/transitions.lua").open("a") as script:
        script.write(LUA.replace("FIELD_COUNT", str(len(Ticket._fields) - 1)))
    migration = package / "stores/postgres/migrations/versions/9000_later.py"
    migration.write_text(MIGRATION.format(known_revisions()[-1]))
    model, opening = package / "model/queue.py", "class QueueSettings(Input):\n"
    model.write_text(model.read_text().replace(opening, f"{opening}    mascot: str = 'none'\n"))
    return folder
