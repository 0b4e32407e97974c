from bench.estimate import measure
from bench.harness.report import Report
from tests.support.stores import ValkeyServer
from waiting_room.stores.valkey import ValkeyClient


async def test_a_few_small_sales_meet_the_targets_for_the_error(tmp_path):
    report = Report()
    with ValkeyServer(tmp_path, "--appendonly", "no") as server:
        valkey = ValkeyClient(server.url)
        await measure(valkey, range(6), 40, report)
        await valkey.close()
    figures = {name: each.median for name, each in report.measures.items()}
    assert figures["with a guess, on joining: median error"] <= 20
    assert figures["with a guess, on joining: range held"] >= 85
    assert figures["no guess, on joining: range held"] >= 85
    assert figures["no guess, a quarter turned over: median error"] <= 30
    assert figures["no guess, halfway through the sale: median error"] <= 15
