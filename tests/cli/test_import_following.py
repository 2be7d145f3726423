"""What `--follow` reads as a file grows and is rotated."""

import json
from contextlib import closing

import pytest

from truetally_cli.ledgers.files import LedgerFile
from truetally_cli.ledgers.reader import LedgerReader


def lines(*ids):
    return "".join(json.dumps({"request_id": name, "tokens_after": 1}) + "\n" for name in ids)


@pytest.fixture
def file(tmp_path):
    (tmp_path / "ledger.jsonl").write_text(lines("a", "b"))
    return tmp_path / "ledger.jsonl"


@pytest.fixture
def poll(file):
    def poll():
        # A rotation takes one look to notice and another to read.
        blocks = [*reader.poll(), *reader.poll()]
        assert not any(block.left_out for block in blocks)
        rows = (zip(block.row_lines, block.rows, strict=True) for block in blocks)
        return [f"{line}{row.request_id}" for pairs in rows for line, row in pairs]

    with closing(LedgerReader(LedgerFile.at(file), 50)) as reader:
        assert poll() == ["1a", "2b"]
        yield poll


def append(file, text):
    with file.open("a") as out:
        out.write(text)


def test_a_line_is_read_once_and_only_when_it_is_whole(file, poll):
    seen = []
    for character in lines("c", "d}"):
        append(file, character)
        seen += poll()
    assert seen == ["3c", "4d}"]


def test_a_last_line_needs_no_ending(file, poll):
    append(file, lines("c").rstrip())
    assert poll() == ["3c"]


def test_a_renamed_file_is_finished_before_its_successor_is_begun(file, poll):
    old = file.rename(file.with_name("old.jsonl"))
    append(old, lines("c"))
    assert poll() == ["3c"]
    append(old, lines("d"))
    file.write_text(lines("e"))
    assert poll() == ["4d", "1e"]


@pytest.mark.parametrize("ids", ["x", "xy", "xyz"])
def test_a_file_rewritten_in_place_starts_over(file, poll, ids):
    file.write_text(lines(*ids))
    assert poll() == [f"{line}{name}" for line, name in enumerate(ids, 1)]
