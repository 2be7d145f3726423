import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

import truetally
from tests.client.ledgers import (
    only_row,
    output_of,
    rejected_in,
    rows_in,
    run_python,
    start_python,
)
from truetally.ledger.lines import read_line
from truetally.settings import load_settings
from truetally_core.rows import FIELDS, Row, parse_row


def test_a_row_is_a_plain_line_with_an_id_a_time_and_the_client_s_labels(home):
    with truetally.Client(agent="codex", op="filter") as tally:
        request_id = tally.record(tokens_before=900, tokens_after="100", op="digest", model="")
        row = only_row(tally)
    assert abs(datetime.fromisoformat(row.pop("ts")) - datetime.now(UTC)).total_seconds() < 600
    assert row == {
        "request_id": request_id,
        "agent": "codex",
        "op": "digest",
        "tokens_before": 900,
        "tokens_after": 100,
    }
    assert tally.folder == home / "local"
    assert tally.folder.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("field", ["prompt", "model", "tokens_before", "ts"])
def test_an_invalid_row_is_kept_with_its_reason_and_without_its_text(tally, caplog, field):
    for _ in range(2):
        assert tally.record(request_id="r1", tokens_after=5, **{field: "private text"}) is None
    entry = rejected_in(tally.folder)[0]
    assert (entry["field"], entry["request_id"], entry["row"]["tokens_after"]) == (field, "r1", 5)
    assert "private" not in f"{entry} {caplog.text}"
    assert (rows_in(tally.folder), tally.stats().invalid, len(caplog.messages)) == ([], 2, 1)


junk = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.datetimes(),
    st.binary(),
    st.text(st.characters(categories=["Cs", "Cc", "L", "Z"]), max_size=4),
    st.builds(object),
)


@given(fields=st.dictionaries(st.sampled_from([*FIELDS, "other"]), junk, max_size=3))
def test_record_never_raises_and_writes_only_valid_rows(tally, fields):
    request_id = tally.record(**{"tokens_after": 1} | fields)
    assert tally.stats().unwritten == 0
    if request_id is not None:
        row = parse_row(rows_in(tally.folder)[-1])
        assert isinstance(row, Row)
        assert row.request_id == request_id


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"url": "127.0.0.1:9", "key": "k"}, "TRUETALLY_URL.*must be an address"),
        ({"url": "http://127.0.0.1:port", "key": "k"}, "TRUETALLY_URL"),
        ({"url": "http://me:secret", "key": "k"}, "must be an address"),
        ({"url": "http://127.0.0.999", "key": "k"}, "must be an address"),
        ({"url": "http://me:secret@127.0.0.1:9", "key": "k"}, "no user name"),
        ({"url": "http://127.0.0.1:9"}, "needs a key"),
        ({"key": "k"}, "needs the url"),
        ({"url": "http://127.0.0.1:9", "key": "secret\nkey"}, "printable ASCII"),
        ({"agent": "my tool"}, "agent must be"),
        ({"agnet": "tool"}, "unknown argument: agnet"),
        ({"home": __file__}, "cannot keep a ledger"),
        ({"vocabulary": "gpt2"}, "vocabulary must be"),
        ({"max_ledger_bytes": 100}, "at least"),
    ],
)
def test_bad_configuration_raises_at_construction(arguments, message):
    with pytest.raises(truetally.ConfigurationError, match=message) as caught:
        truetally.Client(**arguments)
    assert "secret" not in str(caught.value)


def test_settings_as_people_paste_them(monkeypatch):
    monkeypatch.setenv("TRUETALLY_URL", " HTTPS://Meter.Example.com:443/base/\n")
    monkeypatch.setenv("TRUETALLY_KEY", "key\r\n")
    settings = load_settings()
    assert (settings.url, settings.key) == ("https://meter.example.com/base", "key")
    with truetally.Client(url="") as local:
        assert local.folder.name == "local"


def test_a_torn_line_costs_no_other_row(tally):
    tally.record(request_id="a", tokens_after=1)
    path = tally.folder / "ledger-000001.jsonl"
    with path.open("ab") as file:
        file.write(b'{"request_id":"torn","tok')
    tally.record(request_id="b", tokens_after=1)
    _, torn, whole = path.read_bytes().splitlines()
    assert read_line(torn).code == "invalid_json"
    assert read_line(whole).request_id == read_line(torn + whole).request_id == "b"


def test_a_deleted_home_is_made_again(tally, home):
    tally.record(tokens_after=1)
    shutil.rmtree(home)
    assert tally.record(tokens_after=2)
    assert only_row(tally)["tokens_after"] == 2


def test_a_full_disk_is_counted_and_outlived(home):
    output = run_python("""
        import resource, truetally
        tally = truetally.Client()
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20, limits[1]))
        print(tally.record(tokens_after=1), tally.record(tokens_after=1))
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        print(tally.record(request_id="later", tokens_after=1), tally.stats().unwritten)
        """)
    assert output.split() == ["None", "None", "later", "2"]
    last_line = (home / "local/ledger-000001.jsonl").read_bytes().splitlines()[1]
    assert read_line(last_line).request_id == "later"


def test_threads_share_a_client(tally):
    with ThreadPoolExecutor(8) as pool:
        ids = list(pool.map(lambda n: tally.record(tokens_after=n), range(2000)))
    assert sorted(row["request_id"] for row in rows_in(tally.folder)) == sorted(set(ids))
    assert tally.stats().recorded == 2000


def test_processes_share_a_ledger_across_rotation(home):
    program = """
        import truetally
        tally = truetally.Client(conv_id="c" * 128, model="m" * 128, member="d" * 128)
        for n in range(8000):
            tally.record(tokens_after=n)
        """
    for process in [start_python(program) for _ in range(3)]:
        output_of(process)
    full, _ = sorted((home / "local").glob("ledger-*"))
    assert 0 <= full.stat().st_size - 10 * 1024 * 1024 < 3 * 600
    rows = rows_in(home / "local")
    assert len(rows) == len({row["request_id"] for row in rows}) == 24_000


def test_importing_the_library_loads_nothing_slow():
    modules = run_python("import sys, truetally; print(*sys.modules)").split()
    assert "truetally.client" in modules
    assert not {"asyncio", "genai_prices", "httpx", "pydantic", "tiktoken"} & set(modules)
