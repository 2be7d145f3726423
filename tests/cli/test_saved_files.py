"""Exports and lists of ids as spreadsheets and Windows save them, through every reader."""

import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.core.test_receipts import LINE, digest_by_the_docs, jsonl
from truetally_cli.errors import Exit, Failure
from truetally_cli.ledgers.files import LedgerFile
from truetally_cli.ledgers.reader import read_ledger
from truetally_cli.receipts import recounting
from truetally_core.accounting import book_reduction
from truetally_core.formats import columns
from truetally_core.formats.columns import BOOKING_COLUMNS, missing_columns
from truetally_core.formats.export_reader import UnreadableFile
from truetally_core.formats.id_lists import read_request_ids
from truetally_core.formats.spellings import VALUE_READERS
from truetally_core.money import Price, Rates
from truetally_core.receipts.documents import document_of
from truetally_core.receipts.lines import CSV_HEADER, Line, csv_of
from truetally_core.rows import Rejection
from truetally_core.totals import Tally

LONG_ID = "1876543210987654321"
ESTIMATE = {"estimated": True, "state": "estimated", "rates": None}
LINES = [
    LINE | {"request_id": LONG_ID, "member": "zoë"},
    LINE | {"request_id": "{r2}", "member": "zoë", "voided": True},
    LINE | {"request_id": "r3", "member": "zoë", "cost_usd": None, "saved_usd": None} | ESTIMATE,
]
EXPORT = CSV_HEADER + csv_of([Line(**line) for line in LINES])
TABLE = list(csv.reader(io.StringIO(EXPORT.decode("utf-8-sig"))))
HEADER, *ROWS = TABLE


def saved(table=TABLE, delimiter=",", encoding="utf-8", **dialect):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, **dialect).writerows(table)
    return out.getvalue().encode(encoding)


def changed(**cells):
    """The table with these cells in its first row."""
    return [HEADER, [*(dict(zip(HEADER, ROWS[0], strict=True)) | cells).values()], *ROWS[1:]]


def without(name):
    return [[c for c, title in zip(row, HEADER, strict=True) if title != name] for row in TABLE]


def receipt_of(lines):
    tally = Tally()
    for line in lines:
        if not line["voided"]:
            row = Line(**line)
            tally.add(row, book_reduction(row, Price(Rates.from_text(LINE["rates"])), row.cap))
    voided = sum(line["voided"] for line in lines)
    rows = {"count": len(lines), "voided": voided, "digest": digest_by_the_docs(lines)}
    days = {"from": "2027-01-01", "to": "2027-02-01", "as_of": 2}
    return document_of("receipt", {**days, "rows": rows, "totals": tally.totals()})


@pytest.fixture
def read(tmp_path):
    """What `import`, `gain` and `reconcile` get from a file: its rows, and its rejections."""

    def read(content):
        (tmp_path / "rows").write_bytes(content)
        blocks = list(read_ledger(LedgerFile.at(tmp_path / "rows")))
        left_out = [why for block in blocks for _, why in block.left_out]
        rejected = [why.field for why in left_out if isinstance(why, Rejection)]
        return [row for block in blocks for row in block.rows], rejected

    return read


@pytest.fixture
def verify(tmp_path):
    def verify(content, lines=LINES):
        (tmp_path / "rows").write_bytes(content)
        return recounting.recount_file(receipt_of(lines), tmp_path / "rows")

    return verify


SAME = {
    "exported": EXPORT,
    "semicolons": saved(delimiter=";"),
    "before the added columns": saved([row[:36] for row in TABLE]),
    "json before the added columns": jsonl(dict([*line.items()][:36]) for line in LINES),
    "tabs": saved(delimiter="\t"),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "cr": saved(lineterminator="\r"),
    "headers as words": saved([[name.replace("_", " ").title() for name in HEADER], *ROWS]),
    "reversed": saved([row[::-1] for row in TABLE]),
    "title": saved([["[Draft] January"] + [""] * 35, [], ["Exported", "2027-02-01"], *TABLE]),
    "sep line": b"sep=;\r\n" + saved(delimiter=";"),
    "remarks": saved([["Remarks", *HEADER], *(['one\n{"two"}, 3', *row] for row in ROWS)]),
    "remarks left off": saved([[*HEADER, "Remarks"], [*ROWS[0], "checked"], *ROWS[1:]]),
    "total": saved([*TABLE, ["Total"] + [""] * 17 + ["27000"] + [""] * (len(HEADER) - 19)]),
    "joined": saved([HEADER, ROWS[0]]) + saved([HEADER, *ROWS[1:]], encoding="utf-8-sig"),
    "thousands commas": saved(changed(tokens_before="9,000", cap="7,500", tokens_after="500.0")),
    "thousands points": saved(changed(tokens_before="9.000", saved_usd="0,021"), ";"),
    "thousands spaces": saved(changed(tokens_before="9\xa0000", saved_usd="2,10E-02"), ";"),
    "capitals": saved(changed(estimated="FALSE", method="Tokenizer")),
    "offset": saved(changed(ts="2027-01-02 14:30:00+05:30")),
    "json": jsonl(LINES),
    "json as text": jsonl(line | {"tokens_before": "9000", "cap": 7500.0} for line in LINES),
    "json offset": jsonl(line | {"ts": "2027-01-02T09:00:00+00:00"} for line in LINES),
}
REFUSED = {
    "rounded id": (saved(changed(request_id="1.87654E+18")), r"line 2: request_id '1.87654E\+18'"),
    "id of 15 digits": (saved(changed(request_id="1876543210987650000")), "spreadsheet rounded"),
    "rounded session": (saved(changed(conv_id="1,87654E+18"), ";"), "conv_id .* rounded"),
    "utf-16": (saved(delimiter="\t", encoding="utf-16"), "[Ss]ave .* as UTF-8"),
    "cp1252": (saved(encoding="cp1252"), "line 2: .*save the file as UTF-8"),
    "serial time": (saved(changed(ts="46389.375")), "ts '46389.375' was re-saved"),
    "time with no zone": (saved(changed(ts="2027-01-02 09:00")), "ts .* re-saved"),
    "unclear point": (saved(changed(tokens_before="9.000")), "'9.000' .* thousands or for dec"),
    "unclear comma": (saved(changed(tokens_before="9,000", saved_usd=""), ";"), "thousands or"),
    "sorted header": (saved([ROWS[0], HEADER, *ROWS[1:]]), "line 1: .* above the header"),
    "column twice": (saved([[*row, row[9]] for row in TABLE]), "estimated twice"),
    "own tags in an older export": (
        saved([[*row[:36], "Tags" if row is HEADER else "checked"] for row in TABLE]),
        "if you added tags yourself, choose another heading",
    ),
    "open quote": (saved([[*HEADER, "Note"]]) + b'"' + saved(ROWS[:1]), "line 2: .* never closed"),
} | {f"no {name}": (saved(without(name)), f"lacks {name},") for name in BOOKING_COLUMNS}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_resaved_export_gives_the_same_rows_and_verifies(content, read, verify):
    rows, rejected = read(content)
    assert [(row.request_id, row.estimated) for row in rows] == [(LONG_ID, False), ("r3", True)]
    assert (rows, rejected) == (read(jsonl(LINES))[0], [])
    assert verify(content) == []


@pytest.mark.parametrize(("content", "cause"), REFUSED.values(), ids=REFUSED)
def test_a_file_that_could_be_misread_is_refused_with_its_cause(content, cause, read, verify):
    for reader in (read, verify):
        with pytest.raises(Failure, match=cause) as refusal:
            reader(content)
        assert refusal.value.exit_code == Exit.USAGE


def test_a_resaved_day_is_named_by_verify_and_costs_import_nothing(read, verify):
    content = EXPORT.replace(b'"2027-01-02"', b'"02/01/2027"')
    with pytest.raises(Failure, match="line 2: day '02/01/2027' was re-saved"):
        verify(content)
    assert read(content) == read(saved(without("day"))) == read(EXPORT)


def test_an_id_that_the_server_wrote_is_never_taken_for_a_rounded_one(read, verify):
    lines = [LINE | {"request_id": name} for name in ("1.87654E+18", "1876543210987650000")]
    content = CSV_HEADER + csv_of([Line(**line) for line in lines])
    assert (len(read(content)[0]), verify(content, lines)) == (2, [])


@pytest.mark.parametrize("name", BOOKING_COLUMNS)
def test_a_json_line_that_lost_a_field_is_rejected(name, read):
    lost = {key: value for key, value in LINES[2].items() if key != name}
    rows, rejected = read(jsonl([LINES[0], lost]))
    assert (len(rows), rejected) == (1, [name])


@pytest.mark.parametrize("estimated", [None, False])
def test_an_estimate_never_comes_back_as_measured(estimated, read):
    lines = [LINES[0], LINES[2] | {"estimated": estimated}]
    for content in (jsonl(lines), saved([LINE.keys(), *(line.values() for line in lines)])):
        rows, rejected = read(content)
        assert (len(rows), rejected) == (1, ["estimated"])


def test_a_measured_row_whose_baseline_was_cleared_is_not_taken_for_a_hole(read):
    cleared = jsonl([LINES[2], LINES[0] | {"tokens_before": None}])
    for content in (cleared, saved(changed(tokens_before=""))):
        rows, rejected = read(content)
        assert ([row.request_id for row in rows], len(rejected)) == (["r3"], 1)


def test_columns_that_a_release_added_may_only_be_missing_together(monkeypatch):
    monkeypatch.setattr(columns, "ADDED_COLUMNS", (("b", "c"), ("d",)))
    found = [missing_columns(set(present), "abcd") for present in ("a", "abc", "ab", "ad", "bc")]
    assert found == [[], [], ["c"], ["b", "c"], ["a"]]


@given(st.integers(-(2**53), 2**53), st.sampled_from([",.", ".,", " ,", "'."]))
def test_any_grouped_number_comes_back(number, marks):
    text = f"{number:,}".replace(",", marks[0])
    assert VALUE_READERS["saved_tokens"](text, marks[1]) == number


@pytest.mark.parametrize("remark", [[], ["a\r" * 50]], ids=["shared", "remarks"])
def test_small_blocks_and_several_processes_change_nothing(remark, verify, monkeypatch):
    monkeypatch.setattr(recounting, "SHARE_FROM_ROWS", 0)
    monkeypatch.setattr(recounting, "BLOCK_BYTES", 700)
    lines = [LINE | {"request_id": f"r{n}"} for n in range(40)]
    rows = ([*line.values(), *remark] for line in lines)
    table = [["January"], [*LINE] + ["Remarks"] * len(remark), *rows]
    assert verify(saved(table, ";", lineterminator="\r"), lines) == []
    assert verify(CSV_HEADER + csv_of([Line(**line) for line in lines]), lines) == []


@pytest.mark.parametrize(
    "text",
    [
        'a\n=1,"2',
        '"a"\n"=1,""2"',
        '\'a\',\n"\'=1,""2",\n,',
        'Request ID\na\n"=1,""2"',
        'sep=;\nTo void;As of today\nwhy;request_id\n"twice\nsent";a\n;"\'=1,""2"\n;',
        "\n".join(json.dumps({"request_id": name, "op": "x"}) for name in ("a", '=1,"2')),
    ],
)
def test_ids_are_read_as_people_list_them(text):
    assert read_request_ids(text.split("\n")) == ["a", '=1,"2']


@pytest.mark.parametrize(
    "text",
    ["a\nb c", "a\n1.87654E+18", 'a\n"b","c"', 'a\n{"id": 1}', "request_id,why\n1.87654E+18,x"],
)
def test_an_unclear_list_of_ids_is_refused_with_its_line(text):
    with pytest.raises(UnreadableFile, match="line 2: "):
        read_request_ids(text.split("\n"))


def test_an_export_whose_rates_show_that_it_lost_the_added_columns_is_refused(read):
    searched = LINE | {"request_id": "r4", "rates": "3/0.3/3.75/6/15;web_searches=10/1000"}
    (added,) = columns.ADDED_COLUMNS
    old, new = ({k: v for k, v in each.items() if k not in added} for each in (LINE, searched))
    assert len(read(saved([old.keys(), old.values()]))[0]) == 1
    with pytest.raises(Failure, match=r"line 3: .* has lost provider, tier, units"):
        read(saved([old.keys(), old.values(), new.values()]))
    rows, rejected = read(jsonl([old, new]))
    assert (len(rows), len(rejected)) == (1, 1)
