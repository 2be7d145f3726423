"""Export, receipt and verification over a million rows, and closing a fleet's periods."""

import asyncio
import json
import random
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date, timedelta

from tests.bench.harness import peak_megabytes
from tests.support.servers import SECRET_KEY, TRUETALLY, bearer, row
from truetally_core.periods import Calendar
from truetally_server.billing.statements.closing import close_due_periods
from truetally_server.platform.settings import Settings
from truetally_server.service import open_service
from truetally_server.tenants.teams import create_team

BATCH_ROWS = 2000
MODELS = ("claude-sonnet-4-5", "gpt-5", "new-model-x")


def run(bench):
    count = bench.scaled(1_000_000)
    with bench.server(rate_limit_rows_per_minute=10**9) as server:
        team = server.new_team()
        _fill(team, count)
        start = date.fromisoformat(team.usage()["from"]) - timedelta(days=40)
        days = {"from": str(start), "to": "2999-01-01"}
        before_megabytes = peak_megabytes(server.process.pid)

        receipt, seconds = _timed(team.ok, "POST", "/receipts", days)
        assert receipt["rows"]["count"] == count
        bench.report(f"receipt over {count:,} rows", seconds, "s", at_most=10 * bench.scale)
        for file_format in ("csv", "jsonl"):
            export = bench.folder / f"export.{file_format}"
            _, seconds = _timed(_download, team, days | {"format": file_format}, export)
            bench.report(f"export as {file_format}", count / seconds, "rows/s", at_least=100_000)
        growth = peak_megabytes(server.process.pid) - before_megabytes
        bench.report("growth of the server's peak memory over those", growth, "MB")
        _report_ingest_beside_a_receipt(bench, team, days)
        _report_verification(bench, server, receipt, export)
    asyncio.run(_report_closing(bench, server.database_url))


def _timed(action, *arguments):
    started = time.perf_counter()
    return action(*arguments), time.perf_counter() - started


def _fill(team, count):
    """Four requests to each reduction, from 500 members over the last 30 days."""
    dice, now = random.Random(1), time.time()

    def traffic(n):
        size = dice.randrange(1000, 90_000)
        fields = {
            "request_id": f"req_{dice.getrandbits(96):024x}",
            "ts": now - 30 * 86_400 * (1 - n / count),
            "member": f"dev-{dice.randrange(500)}",
            "model": dice.choice(MODELS),
            "agent": "claude-code",
        }
        if n % 5 == 0:
            return fields | {"tokens_before": size, "tokens_after": size // 9, "channel": "read"}
        return fields | {
            "counterfactual_input_tokens": size * 2,
            "billed_input_tokens": size // 10,
            "billed_cache_read_tokens": size,
            "billed_output_tokens": size // 50,
        }

    for first in range(0, count, BATCH_ROWS):
        team.send(*map(traffic, range(first, min(count, first + BATCH_ROWS))))


def _download(team, query, file):
    call = {"params": query, "headers": bearer(team.key)}
    with (
        team.server.http.stream("GET", f"{team.path}/export", **call) as response,
        file.open("wb") as out,
    ):
        out.writelines(response.raise_for_status().iter_raw())


def _report_ingest_beside_a_receipt(bench, team, days):
    waits_ms = []
    with ThreadPoolExecutor(1) as pool:
        receipt = pool.submit(team.ok, "POST", "/receipts", days)
        while not receipt.done() or not waits_ms:
            waits_ms.append(_timed(team.send, row())[1] * 1000)
        receipt.result()
    what = "one row to the same team during a receipt"
    bench.report(f"{what}, median", statistics.median(waits_ms), "ms")
    bench.report(f"{what}, slowest", max(waits_ms), "ms")


def _report_verification(bench, server, receipt, export):
    file = bench.folder / "receipt.json"
    file.write_text(json.dumps(receipt))
    key = server.ok("GET", "/v1/signing-keys")[0]["public_key"]
    command = [TRUETALLY, "verify", file, "--rows", export, "--public-key", key]
    started, peak = time.perf_counter(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(OSError, IndexError):
                peak = peak_megabytes(process.pid)
            time.sleep(0.02)
    assert process.returncode == 0
    seconds = time.perf_counter() - started
    bench.report("its verification from the export", seconds, "s", at_most=10 * bench.scale)
    bench.report("the verifier's peak memory", peak, "MB")


async def _report_closing(bench, database_url):
    teams = bench.scaled(10_000)
    calendar = Calendar()
    this_month = calendar.midnight(calendar.period_at(time.time()).start)
    settings = Settings(database_url=database_url, secret_key=SECRET_KEY, close_grace_hours=0)
    async with open_service(settings) as service:
        async with service.database.transaction(600) as connection:
            for n in range(teams):
                await create_team(connection, f"t{n}", calendar, this_month - timedelta(days=5))
        for what, expected in (("closing a month", teams), ("finding nothing to close", 0)):
            started = time.perf_counter()
            assert (
                await close_due_periods(service.database, service.settings, service.clock)
                == expected
            )
            bench.report(f"{what} for {teams:,} empty teams", time.perf_counter() - started, "s")
