import json
import subprocess

import pytest
import tiktoken
from hypothesis import given
from hypothesis import strategies as st

import truetally
from tests.client.ledgers import booked, only_row, rejected_in, rows_in, run_python
from tests.client.stand_ins import silent_port
from truetally import counting

BEFORE, AFTER = "private" + " word" * 999, "private" + " word" * 99
COMPACTED = {"input_tokens": 50, "iterations": [{"type": "compaction", "input_tokens": 900}]}


def test_a_compaction_is_a_row_of_its_own_with_an_id_that_is_safe_to_repeat(tally):
    assert tally.record_usage(COMPACTED, request_id="r", counterfactual_input_tokens=5000) == "r"
    assert [
        (row["request_id"], row["billed_input_tokens"], booked(row).state)
        for row in rows_in(tally.folder)
    ] == [("r", 50, "hole"), ("r/1", 900, "hole")]


def test_a_refused_request_leaves_no_compaction_to_count_twice(tally):
    assert tally.record_usage(COMPACTED, fail_open_reason="not a label") is None
    assert rows_in(tally.folder) == []


def test_a_compaction_is_kept_under_the_longest_id(tally):
    for request_id in ("a" * 128, "a" * 127 + "b", "a" * 128):
        tally.record_usage(COMPACTED, request_id=request_id)
    first, other, again = (row["request_id"] for row in rows_in(tally.folder)[1::2])
    assert first == again != other


def test_usage_is_usage_only_unless_a_saving_was_attempted(tally):
    tally.record_usage({"input_tokens": 50}, model="m")
    tally.record_usage({"input_tokens": 50}, counterfactual_input_tokens=None)
    tally.record_usage({"input_tokens": 50}, fail_open=True)
    tally.record_usage({"input_tokens": 50}, counterfactual_input_tokens=80)
    assert [(booked(row).state, booked(row).saving) for row in rows_in(tally.folder)] == [
        ("usage_only", None),
        ("hole", None),
        ("hole", None),
        ("measured", 30),
    ]


def test_a_whole_response_gives_its_model_and_tier_unless_the_caller_does(tally):
    usage = {"input_tokens": 50, "speed": "fast", "server_tool_use": {"web_search_requests": 2}}
    response = {"model": "claude-opus-4-8", "content": [{"text": "private"}], "usage": usage}
    tally.record_usage(response)
    tally.record_usage(response, model="mine", tier="batch", units={"code_executions": 1})
    assert [(row["model"], row["tier"], row["units"]) for row in rows_in(tally.folder)] == [
        ("claude-opus-4-8", "fast", {"summed_turns": 1, "web_searches": 2}),
        ("mine", "batch", {"code_executions": 1, "summed_turns": 1, "web_searches": 2}),
    ]


def test_a_sum_of_samplings_is_not_compared_with_the_caller_s_count(tally):
    usage = {"input_tokens": 90_500, "server_tool_use": {"web_search_requests": 3}}
    tally.record_usage(usage, counterfactual_input_tokens=30_000)
    assert booked(only_row(tally)).state == "hole"


def test_an_unknown_count_is_named_in_a_warning(tally, caplog):
    tally.record_usage({"input_tokens": 50, "warm_tokens": 9, "private words": 1})
    assert only_row(tally)["partial"]
    assert "warm_tokens" in caplog.text
    assert "private" not in caplog.text


def test_a_client_s_tags_and_provider_are_labels():
    with truetally.Client(provider="aws", tags={"repo": "shop", "env": "dev"}) as tally:
        tally.record_usage(COMPACTED, tags={"env": "prod"})
        tally.record(tokens_after=1)
        tally.record_reduction("a", "b", tags=None)
    assert [(row.get("provider"), row["tags"]) for row in rows_in(tally.folder)] == [
        *[("aws", {"repo": "shop", "env": "prod"})] * 2,
        *[(None, {"repo": "shop", "env": "dev"})] * 2,
    ]
    with pytest.raises(truetally.ConfigurationError, match="tags must"):
        truetally.Client(tags={"repo": "two words"})


def test_only_reading_usage_loads_genai_prices():
    run_python(
        """
        import sys, truetally
        assert "genai_prices" not in sys.modules
        truetally.Client().record_usage({"input_tokens": 5})
        assert "genai_prices" in sys.modules
        """
    )


@pytest.mark.parametrize("usage", [None, {}, "usage", {"input_tokens": "many"}])
def test_what_is_no_usage_block_is_refused_with_a_reason(tally, usage):
    assert tally.record_usage(usage) is None
    assert rows_in(tally.folder) == []
    assert rejected_in(tally.folder)[0]["code"] == "not_measured"


def test_counts_given_as_a_reductions_text_are_refused_with_the_remedy(home):
    with truetally.Client(vocabulary=None) as tally:
        assert tally.record_reduction(5000, 300) is None
    assert "`record` takes counts" in rejected_in(tally.folder)[0]["detail"]


def test_a_reduction_keeps_counts_and_no_text(tally, home):
    tally.record_reduction(BEFORE, AFTER, overhead="word word", agent="codex", channel="shell")
    row = only_row(tally)
    assert (row["tokens_before"], row["tokens_after"], row["overhead_tokens"]) == (1000, 100, 2)
    assert (row["method"], booked(row).state, booked(row).cap) == ("tokenizer", "measured", 10_000)
    assert not any(b"private" in path.read_bytes() for path in home.glob("*/*"))


def test_files_count_as_their_text(tally, tmp_path):
    (tmp_path / "a").write_text(BEFORE, "utf-8-sig")
    (tmp_path / "b").write_text(AFTER)
    tally.record_reduction([tmp_path / "a", tmp_path / "b"], AFTER.encode())
    row = only_row(tally)
    assert (row["tokens_before"], row["tokens_after"]) == (1100, 100)


def test_a_baseline_that_cannot_be_read_is_a_hole(tally, tmp_path):
    for before in (None, tmp_path, [BEFORE, tmp_path / "missing"]):
        tally.record_reduction(before, AFTER)
    assert [booked(row).state for row in rows_in(tally.folder)] == ["hole"] * 3


def test_characters_over_four_make_an_estimate():
    with truetally.Client(vocabulary=None) as tally:
        tally.record_reduction("é" * 401, "x" * 40, method="tokenizer")
        row = only_row(tally)
    assert (row["tokens_before"], row["tokens_after"], booked(row).state) == (101, 10, "estimated")


@pytest.mark.parametrize(
    "text", ["<|endoftext|>", "\ud800", " " * 1_100_000, "a" * 300_000], ids=lambda t: ascii(t[:4])
)
def test_awkward_text_is_counted(tally, text):
    tally.record_reduction(text, "")
    assert only_row(tally)["tokens_before"] > 0


@pytest.mark.parametrize("vocabulary", counting.VOCABULARIES)
@given(lines=st.lists(st.text("aB1 \t\n\r'/.é字", max_size=6), max_size=30))
def test_counting_in_pieces_changes_no_count(vocabulary, lines):
    text = "a \nB".join(lines)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(counting, "PIECE_CHARACTERS", 16)
        count = counting.tokenizer(vocabulary).count(text)
    assert count == len(tiktoken.get_encoding(vocabulary).encode_ordinary(text))


@pytest.mark.parametrize("hanging", [False, True], ids=["refused", "hanging"])
def test_with_no_vocabulary_to_be_had_rows_are_marked_heuristic(home, tmp_path, hanging):
    program = """
        import truetally, truetally.counting
        truetally.counting.LOAD_SECONDS = 1
        truetally.Client().record_reduction("x" * 400, "x" * 40)
        """
    with silent_port(hanging=hanging) as proxy:
        offline = {"https_proxy": proxy, "no_proxy": "127.0.0.1"}
        run_python(program, TIKTOKEN_CACHE_DIR=str(tmp_path / "empty"), **offline)
    [row] = rows_in(home / "local")
    assert (row["method"], row["tokens_before"]) == ("heuristic", 100)


@pytest.fixture
def review(tmp_path):
    """A real result for a small repository, the tool's own baseline, and its verified figures."""
    repository = tmp_path / "repository"
    subprocess.run(["git", "init", "-q", repository], check=True)
    body = "".join(f"    total += {n} * private_value\n" for n in range(400))
    (repository / "sums.py").write_text(f"def add(total, private_value):\n{body}    return total\n")
    subprocess.run(["git", "-C", repository, "add", "."], check=True)
    output = run_python(
        """
        import json, pathlib, sys
        from code_review_graph.context_savings import estimate_file_tokens, verify_with_tiktoken
        from code_review_graph.tools import build_or_update_graph, get_impact_radius
        root, files = sys.argv[1], ["sums.py"]
        build_or_update_graph(full_rebuild=True, repo_root=root, postprocess="none")
        result = get_impact_radius(changed_files=files, repo_root=root)
        baseline = estimate_file_tokens(pathlib.Path(root), files)
        print(json.dumps([result, baseline, verify_with_tiktoken(root, files, result)]))
        """,
        repository,
        HOME=str(tmp_path),
    )
    return json.loads(output)


def test_a_code_review_graph_result_is_an_estimate(tally, review):
    result, baseline, verified = review
    tally.record_review_graph(result)
    tally.record_review_graph(json.dumps(result, indent=2))
    tally.record_review_graph(result, verified=verified)
    assert tally.record_review_graph({"status": "ok"}) is None

    rows = rows_in(tally.folder)
    claimed = result["context_savings"]["saved_tokens"]
    assert claimed > 0
    assert [(row["method"], row["tokens_before"], booked(row).saving) for row in rows] == [
        ("heuristic", baseline, claimed),
        ("heuristic", baseline, claimed),
        ("tokenizer", verified["verified_baseline"], verified["verified_saved"]),
    ]
    assert {booked(row).state for row in rows} == {"estimated"}
    assert "sums.py" not in json.dumps(rows)
