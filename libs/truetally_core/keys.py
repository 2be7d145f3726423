"""A team's key is `tt_<public part>_<secret>`, and its id is `key_<public part>`."""

import re

_match_key = re.compile(r"tt_([0-9a-f]{12})_").match


def key_id_of(key: str) -> str | None:
    match = _match_key(key)
    return f"key_{match[1]}" if match else None
