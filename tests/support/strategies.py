"""Hypothesis strategies for valid rows."""

from hypothesis import strategies as st

counts = st.integers(0, 60_000) | st.sampled_from([0, 10, 2_000_001, 2_000_000_000])
COMMON = {
    "member": st.sampled_from(["m1", "M1", "m2"]),
    "model": st.sampled_from(["claude-sonnet-4-5", "gpt-5", "new-model-x"]),
    "agent": st.sampled_from(["claude-code", "cursor"]),
    "source": st.sampled_from(["hook", "proxy"]),
    "op": st.sampled_from(["trim", "fold"]),
    "method": st.sampled_from(["provider", "tokenizer", "heuristic"]),
    "estimated": st.booleans(),
    "fail_open": st.booleans(),
}
REQUEST = dict.fromkeys(
    [
        "counterfactual_input_tokens",
        "billed_cache_read_tokens",
        "billed_cache_write_tokens",
        "billed_output_tokens",
    ],
    counts,
)
REDUCTION = {
    **dict.fromkeys(["tokens_before", "deliverable_tokens", "overhead_tokens"], counts),
    "channel": st.sampled_from(["read", "shell", "mcp"]),
}


def row_fields():
    ids = st.uuids().map(str)
    return st.fixed_dictionaries(
        {"request_id": ids, "billed_input_tokens": counts}, optional=COMMON | REQUEST
    ) | st.fixed_dictionaries(
        {"request_id": ids, "tokens_after": counts}, optional=COMMON | REDUCTION
    )
