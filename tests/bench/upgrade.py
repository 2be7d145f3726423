"""The upgrade of a database of release 0.1.0, which copies every row."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from tests.frozen.release import restore
from tests.support.servers import SECRET_KEY, create_database, sql
from truetally_server.platform.db.preflight import prepare_database
from truetally_server.platform.settings import Settings

ROWS = 5_000_000
# A year of 500 members, 5 models and 3 agents, in the first team.
_ADD_ROWS = """
INSERT INTO usage_rows (team_id, day, commit_number, ts, received_at, member_id, cost_nanos,
    saved_nanos, counterfactual_input_tokens, billed_input_tokens, billed_cache_read_tokens,
    billed_output_tokens, saving, estimated, fail_open, implausible, request_id, state, method,
    model, agent, source, rates)
SELECT (SELECT min(id) FROM teams), ts::date, n / 500, ts, ts, 1 + (random() * 499)::int, 5000000,
       900000, 12000, 2000, 5000, 200, 5000, false, false, false, 'req_' || md5(n::text),
       'measured', 'provider', 'claude-sonnet-4-' || n % 5, 'agent-' || n % 3, 'proxy',
       '3/0.3/3.75/6/15'
FROM generate_series(1, $1::int) n,
     LATERAL (SELECT timestamptz '2025-01-01' + n * interval '365 days' / $1::int) AS t (ts)
"""
_ADD_TOTALS = f"""
INSERT INTO daily_totals
SELECT team_id, member_id, count(*), {"0, " * 20} 'all', day, model, agent, source, '', method
FROM usage_rows WHERE day < '2026-01-01' AND request_id LIKE 'req\\_%'
GROUP BY team_id, member_id, day, model, agent, source, method
"""
_BYTES = """SELECT sum(pg_total_relation_size(oid))::float8 FROM pg_class
            WHERE relkind = 'r' AND relname IN ('usage_rows', 'booked_rows', 'label_sets')"""
_BACKENDS = "SELECT pid FROM pg_stat_activity WHERE datname = current_database()"


def run(bench):
    url, rows = create_database(bench.postgres.url), bench.scaled(ROWS)
    restore(url, "http://127.0.0.1:9/never-called")
    sql(url, _ADD_ROWS, rows)
    sql(url, _ADD_TOTALS)
    sql(url, "VACUUM ANALYZE")
    bench.report("bytes a row before", sql(url, _BYTES)[0][0] / rows)
    started, peak_megabytes = time.perf_counter(), 0
    with ThreadPoolExecutor(1) as pool:
        upgrade = pool.submit(
            asyncio.run, prepare_database(Settings(database_url=url, secret_key=SECRET_KEY))
        )
        while not upgrade.done():
            peak_megabytes = max(peak_megabytes, _private_megabytes(url))
            time.sleep(0.5)
        upgrade.result()
    bench.report(f"upgrading {rows:,} rows", time.perf_counter() - started, "s")
    bench.report("  Postgres's peak memory for it, shared buffers apart", peak_megabytes, "MB")
    bench.report("bytes a row after", sql(url, _BYTES)[0][0] / rows)


def _private_megabytes(url):
    kilobytes = 0
    for (pid,) in sql(url, _BACKENDS):
        with suppress(OSError, IndexError):
            status = Path(f"/proc/{pid}/status").read_text()
            kilobytes += int(status.partition("RssAnon:")[2].split()[0])
    return kilobytes / 1024
