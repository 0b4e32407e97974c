"""What an operator was told has happened is in history, even with no maintenance running."""

import pytest

from tests.support.api import body_of
from tests.support.commands import json_of, run_command
from tests.support.inspecting import valkey_of


@pytest.mark.parametrize(
    ("controls", "status"),
    [("pause", "paused"), ("close", "closed"), ("pause resume", "open"), ("close reopen", "open")],
)
async def test_an_acknowledged_control_outlasts_valkey(
    untended, untended_api, untended_services, controls, status
):
    queue_id = await untended_api.create_queue()
    first, *rest = controls.split()
    body_of(await untended_api.post(f"/queues/{queue_id}/{first}"))
    for control in rest:
        json_of(untended, f"queue:{control}", queue_id)

    with valkey_of(untended) as valkey:
        valkey.delete(*valkey.keys(f"*{queue_id}*"))
    await untended_services.recovery.recover(queue_id)
    assert body_of(await untended_api.get(f"/queues/{queue_id}"))["status"] == status


async def test_doctor_fails_while_history_is_stalled(untended, untended_api, monkeypatch):
    monkeypatch.setattr("waiting_room_admin.doctor.history_checks.MAX_LAG_SECONDS", 0)
    await untended_api.join(await untended_api.create_queue())
    result = run_command(untended, "doctor")
    assert result.exit_code == 1
    assert "over 0 s behind in q" in result.stdout
