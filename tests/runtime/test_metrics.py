import asyncio
import json
import os
import re
import signal
import subprocess
from contextlib import AsyncExitStack
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.support.api import Api, eventually
from tests.support.programs import require
from tests.support.stores import free_port

ROOT = Path(__file__).parents[2]
ALERTS = ROOT / "deploy" / "prometheus-alerts.yml"
DASHBOARD = ROOT / "deploy" / "grafana-dashboard.json"


def promtool(*words):
    done = subprocess.run([require("promtool"), *words], capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stdout + done.stderr


def scrape(port):
    return httpx.get(f"http://127.0.0.1:{port}/metrics", timeout=30, verify=False).text


def total(port, name, **labels):
    return sum(
        sample.value
        for family in text_string_to_metric_families(scrape(port))
        for sample in family.samples
        if sample.name == f"waiting_room_{name}" and labels.items() <= sample.labels.items()
    )


async def test_metrics_are_summed_over_workers_and_outlive_a_worker_and_a_store(own_deployment):
    port = free_port()
    with own_deployment.instance(workers=2, metrics_port=port) as instance:
        async with AsyncExitStack() as stack:
            api = await stack.enter_async_context(Api(instance.url, own_deployment.create_tenant()))
            queue_id = await api.create_queue(capacity=3)
            tickets = await asyncio.gather(*(api.join(queue_id) for _ in range(20)))
            for ticket in tickets:
                await (await stack.enter_async_context(api.socket(ticket))).receive()
            admitted = next(ticket for ticket in tickets if ticket["sessionToken"])
            for _ in range(5):
                await api.access(admitted)

            await eventually(lambda: total(port, "sockets") == 20)
            assert total(port, "waiting", queue=queue_id, tenant=api.tenant.id) == 17
            assert total(port, "sessions") == total(port, "tickets_total", event="admitted") == 3
            assert total(port, "tickets_total") == 20 + 3
            assert (total(port, "capacity"), total(port, "admitting")) == (3, 1)
            assert (total(port, "queues_restoring"), total(port, "store_up")) == (0, 2)
            requests = "request_seconds_count"
            assert total(port, requests, route="/queues/{queueId}/tickets", status="201") == 20
            assert total(port, requests, route="/access", status="200") == 5
            assert total(port, requests, route="/queues", method="POST") == 1
            assert (await api.get("/metrics")).status_code == 404

            served = scrape(port)
            for path in (ALERTS, DASHBOARD, ROOT / "docs" / "operations.md"):
                for name in re.findall(r"waiting_room_[a-z_]+", path.read_text()):
                    assert name in served, path

            for pid in instance.pids("web"):
                os.kill(pid, signal.SIGKILL)
            await eventually(lambda: total(port, "sockets") == 0)
            assert total(port, requests, route="/access") == 5

        own_deployment.valkey.stop()
        await eventually(lambda: total(port, "store_up", store="valkey") == 0)
        assert total(port, "store_up", store="postgres") == 1


def test_the_alert_for_idle_slots_fires_only_where_people_could_be_admitted(tmp_path):
    def series(queue, admitting):
        values = {"capacity": 10, "sessions": 4, "waiting": 50, "admitting": admitting}
        labels = f'{{tenant="n1",queue="{queue}"}}'
        return [
            {"series": f"waiting_room_{name}{labels}", "values": f"{value}+0x5"}
            for name, value in values.items()
        ]

    alert = {
        "exp_labels": {"severity": "critical", "tenant": "n1", "queue": "stuck"},
        "exp_annotations": {
            "summary": "People wait in stuck though slots are free. Check the maintenance role."
        },
    }
    case = {
        "interval": "1m",
        "input_series": series("stuck", 1) + series("paused", 0),
        "alert_rule_test": [
            {"eval_time": "3m", "alertname": "WaitingRoomSlotsIdle", "exp_alerts": [alert]}
        ],
    }
    (tmp_path / "test.json").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": [case]}))
    promtool("check", "rules", ALERTS)
    promtool("test", "rules", tmp_path / "test.json")


def test_alerts_fire_when_one_instance_is_down_and_when_all_are(tmp_path):
    def series(instance, minutes_up):
        labels = f'{{job="any",instance="{instance}"}}'
        return [
            {"series": f"up{labels}", "values": f"1x{minutes_up} 0x20"},
            {"series": f"waiting_room_store_up{labels}", "values": f"1x{minutes_up} stale"},
        ]

    def firing(at, *alerts):
        name = 'ALERTS{alertstate="firing"}'
        samples = [{"labels": labels, "value": 1} for labels in alerts]
        query = f"count by (alertname, instance) ({name})"
        return {"expr": query, "eval_time": at, "exp_samples": samples}

    a, b = (f'{{alertname="WaitingRoomInstanceDown",instance="{each}"}}' for each in "ab")
    stranger = {"series": 'up{job="other",instance="c"}', "values": "0x20"}
    case = {
        "interval": "1m",
        "input_series": [*series("a", 2), *series("b", 8), stranger],
        "promql_expr_test": [
            firing("2m"),
            firing("6m", a),
            firing("12m", a, b, '{alertname="WaitingRoomDown"}'),
        ],
    }
    (tmp_path / "test.json").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": [case]}))
    promtool("test", "rules", tmp_path / "test.json")


def test_the_dashboard_holds_valid_queries(tmp_path):
    rules = [
        {"record": f"query_{panel['id']}_{target['refId']}", "expr": target["expr"]}
        for panel in json.loads(DASHBOARD.read_text())["panels"]
        for target in panel["targets"]
    ]
    text = json.dumps({"groups": [{"name": "dashboard", "rules": rules}]})
    (tmp_path / "rules.json").write_text(text.replace("$__rate_interval", "1m"))
    promtool("check", "rules", tmp_path / "rules.json")
