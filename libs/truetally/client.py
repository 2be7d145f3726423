"""The public client, which records, measures and ships rows."""

import atexit
import copy
import json
import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, Unpack

from truetally.background import EXIT_SECONDS, note_exit_began
from truetally.billed_rows import record_billed_rows
from truetally.counting import (
    VOCABULARIES,
    Content,
    TokenCounter,
    TokenizerUnavailable,
    Vocabulary,
    tokenizer,
)
from truetally.errors import ConfigurationError, QuotaUnavailable
from truetally.fields import Labels, ReductionFields, RequestFields, RowFields, with_labels
from truetally.hold import Hold, hold_body, new_request_id
from truetally.ledger.writer import MAX_FILE_BYTES
from truetally.outboxes import Outboxes
from truetally.recorder import Recorder, Stats
from truetally.runtime import Runtime
from truetally.sdk.call import Edit, Metering, wait_for_probes
from truetally_core.formats.provider_responses import read_response
from truetally_core.formats.review_graph import review_graph_fields
from truetally_core.hosts import billed_model
from truetally_core.keys import is_team_name
from truetally_core.rows import Rejection, parse_row

Sdk = TypeVar("Sdk")

# Registered after the hooks of the modules above, so it runs before them.
atexit.register(note_exit_began)


class Client:
    """Records rows in a ledger on disk and, given a server, ships them in the background.

    `url`, `key` and `home` default to `TRUETALLY_URL`, `TRUETALLY_KEY` and `TRUETALLY_HOME`.
    Labels such as `agent` go on every row. Safe to share between threads and across forks.
    Making a client and `wrap` raise `ConfigurationError`; the `record` methods never raise, and
    return the row's id, or None if nothing was recorded.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        home: str | os.PathLike[str] | None = None,
        vocabulary: Vocabulary | None = "cl100k_base",
        max_ledger_bytes: int = 1024**3,
        hold_timeout_seconds: float | None = None,
        **labels: Unpack[Labels],
    ) -> None:
        from truetally.settings import load_settings

        settings = load_settings(url, key, os.fspath(home or ""), hold_timeout_seconds)
        if settings.url and not settings.key:
            raise ConfigurationError("a url needs a key (TRUETALLY_KEY) with the ingest scope")
        if settings.key and not settings.url and url is None:
            raise ConfigurationError("a key needs the url (TRUETALLY_URL) of its server")
        if vocabulary not in (*VOCABULARIES, None):
            raise ConfigurationError(f"vocabulary must be {', '.join(VOCABULARIES)} or None")
        if max_ledger_bytes < 2 * MAX_FILE_BYTES:
            raise ConfigurationError(f"max_ledger_bytes must be at least {2 * MAX_FILE_BYTES}")
        self._vocabulary = vocabulary
        self._labels = _checked(labels)
        try:
            outboxes = Outboxes(settings.home, settings.url, settings.key)
            runtime = Runtime(outboxes, max_ledger_bytes, settings.hold_timeout_seconds)
            # For the library's own integrations, and no part of the public interface.
            self.recorder = Recorder(runtime)
        except (OSError, ValueError) as error:
            cause = f"cannot keep a ledger in {settings.home} (TRUETALLY_HOME): {error}"
            raise ConfigurationError(cause) from error

    @property
    def folder(self) -> Path:
        """The folder that holds this client's `ledger-*.jsonl` files."""
        return self.recorder.ledger.folder

    def for_team(self, team: str, **labels: Unpack[Labels]) -> Self:
        """Return a client for one team of a fleet key. It is cheap, and needs no closing.

        It has this client's labels and those given, and shares its thread and connections.
        """
        if not is_team_name(team):
            rule = "1 to 64 letters, digits or any of _ . - and start with a letter or a digit"
            raise ConfigurationError(f"a team's name must be {rule}")
        client = copy.copy(self)
        client.recorder = Recorder(self.recorder.runtime, team)
        if labels:
            client._labels = _checked(with_labels(self._labels, _checked(labels)))
        return client

    def record(self, **fields: Unpack[RowFields]) -> str | None:
        """Record counts that you already have. `request_id` and `ts` are filled in if missing."""
        return self.recorder.record(with_labels(self._labels, fields))

    def record_usage(self, usage: object, **fields: Unpack[RequestFields]) -> str | None:
        """Record a request from a provider's response, or from its usage block alone.

        With no `counterfactual_input_tokens` argument the row is usage-only: no saving was
        attempted. With None it is a hole: the saving could not be measured.
        """
        row = with_labels(self._labels, fields)
        try:
            billed = read_response(usage, str(row.get("provider")).lower())
        except Exception as error:
            self._refuse_unmeasured(error, row)
            return None
        if not fields.get("model"):
            row["model"] = billed_model(
                row.get("provider"), self._labels.get("model"), billed.model
            )
        if "counterfactual_input_tokens" not in fields and not fields.get("fail_open"):
            row.setdefault("usage_only", True)
        if not billed.input_is_the_request:
            row.pop("counterfactual_input_tokens", None)
        return record_billed_rows(self.recorder, billed, row)

    def record_reduction(
        self,
        before: "Content | None",
        after: Content,
        *,
        overhead: "Content | None" = None,
        **fields: Unpack[ReductionFields],
    ) -> str | None:
        """Count a payload before and after it was made smaller. Only the counts are kept.

        A `str` is text and a `Path` is a file. `overhead` is text that the tool added and that
        is not part of `after`. If `before` is None or cannot be read, the row is a hole.
        """

        def measure() -> dict[str, object]:
            counter = self._counter(self._vocabulary)
            counts: dict[str, object] = {"method": counter.method}
            counts["tokens_after"] = counter.count(after)
            if overhead is not None:
                counts["overhead_tokens"] = counter.count(overhead)
            if before is not None:
                with suppress(OSError):
                    counts["tokens_before"] = counter.count(before)
            return counts

        return self._record_measured(measure, fields)

    def record_review_graph(
        self,
        result: Mapping[str, Any] | str,
        *,
        verified: Mapping[str, int] | None = None,
        **fields: Unpack[ReductionFields],
    ) -> str | None:
        """Record the saving that a result of code-review-graph claims, as an estimated row."""

        def measure() -> dict[str, object] | None:
            decoded = json.loads(result) if isinstance(result, str) else result
            return review_graph_fields(decoded, verified)

        op = self._labels.get("op") or "code-review-graph"
        return self._record_measured(measure, {"op": op, **fields})

    def wrap(
        self,
        sdk_client: Sdk,
        edit: Edit | None = None,
        *,
        baseline: Literal["provider", "tokenizer"] = "provider",
        **labels: Unpack[Labels],
    ) -> Sdk:
        """Return a copy of an Anthropic or OpenAI client that records every billed call.

        `edit` takes a copy of the request's JSON body and returns the body to send. The original
        is sized by the provider where it can be; `baseline="tokenizer"` never asks it.
        With no `edit`, requests are sent as they are and their rows are usage-only.
        A call that does not fit a hard limit raises `LimitReached` and is not sent.
        """
        from truetally.sdk.wrapper import wrap

        if baseline not in ("provider", "tokenizer"):
            raise ConfigurationError("baseline must be provider or tokenizer")
        metering = Metering(
            self.recorder,
            edit,
            labels=_checked(with_labels(self._labels, _checked(labels))),
            model=labels.get("model"),
            may_probe=baseline == "provider",
            counter=self._counter,
        )
        return wrap(sdk_client, metering)

    def hold(
        self,
        amount: int | Decimal | str | None = None,
        *,
        amounts: Mapping[str, int | Decimal | str] | None = None,
        usage: Mapping[str, object] | None = None,
        request_id: str | None = None,
        model: str | None = None,
        provider: str | None = None,
        member: str | None = None,
        usage_only: bool = False,
        ttl_seconds: int = 300,
    ) -> Hold:
        """Set an amount aside under the hard limits, until the row with the hold's id arrives.

        If the server gives no answer in time, the hold is granted and is `unchecked`.
        Raises `ConfigurationError` for arguments that the server calls invalid.
        """
        request_id = request_id or new_request_id()
        if not self.recorder.needs_holds():
            return Hold(request_id)
        labels = {"model": model, "provider": provider, "member": member}
        fields = {name: value or self._labels.get(name) for name, value in labels.items()}
        fields |= {"amount": amount, "amounts": amounts and dict(amounts)}
        fields["usage"] = usage and dict(usage)
        body = hold_body(request_id, **fields, usage_only=usage_only, ttl_seconds=ttl_seconds)
        return self.recorder.runtime.hold_taker().take(self.recorder, body, strict=True)

    def quota(self, *, member: str | None = None, model: str | None = None) -> dict[str, Any]:
        """Return the quota as the API gives it. Rows that are not yet shipped are not in it.

        Raises `QuotaUnavailable` if the server is away or the key lacks the scope `read`.
        """
        if not self.recorder.runtime.outboxes.url:
            raise QuotaUnavailable("A quota needs a server (TRUETALLY_URL).")
        asked = {"member": member or self._labels.get("member"), "model": model}
        query = {name: str(value) for name, value in asked.items() if value}
        return self.recorder.runtime.hold_taker().quota(self.recorder, query)

    def flush(self, timeout_seconds: float = 10.0) -> bool:
        """Wait until the server has answered for every row so far, and return whether it has."""
        deadline = time.monotonic() + timeout_seconds
        measured = wait_for_probes(self.recorder, timeout_seconds)
        return self.recorder.flush(deadline - time.monotonic()) and measured

    def close(self, timeout_seconds: float = EXIT_SECONDS) -> None:
        """Try once to ship what is waiting, then stop. Rows left over go with the next client."""
        deadline = time.monotonic() + timeout_seconds
        wait_for_probes(self.recorder, timeout_seconds, then_give_up=True)
        if self.recorder.team is None:
            self.recorder.runtime.close(deadline - time.monotonic())

    def stats(self) -> Stats:
        """Return counts of the rows that were recorded and shipped, and that are waiting."""
        return self.recorder.stats()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _record_measured(
        self, measure: Callable[[], Mapping[str, object] | None], fields: Mapping[str, object]
    ) -> str | None:
        try:
            measured = measure()
        except Exception as error:
            self._refuse_unmeasured(error, with_labels(self._labels, fields))
            return None
        if measured is None:
            return None
        return self.recorder.record(with_labels(self._labels, {**fields, **measured}))

    def _refuse_unmeasured(self, error: Exception, fields: Mapping[str, object]) -> None:
        # Other errors' messages can quote the text that was being measured.
        cause = error if type(error) is ValueError else type(error).__name__
        detail = f"could not be measured ({cause})"
        self.recorder.refuse(Rejection("not_measured", None, detail), fields)

    def _counter(self, vocabulary: Vocabulary | None) -> TokenCounter:
        if vocabulary and self._vocabulary:
            try:
                return tokenizer(vocabulary)
            except TokenizerUnavailable as error:
                until = "Until then, reductions are estimates and requests with no probe are holes."
                self.recorder.warnings.once(f"{error}. {until}")
        return TokenCounter()


def _checked(labels: Mapping[str, object]) -> dict[str, object]:
    if unknown := labels.keys() - Labels.__optional_keys__:
        raise ConfigurationError(f"unknown argument: {', '.join(sorted(unknown))}")
    row = parse_row({"request_id": "-", "billed_input_tokens": 0, **labels})
    if isinstance(row, Rejection):
        raise ConfigurationError(f"{row.field} {row.detail}")
    # The row's own values are normalized copies, which keep `record` on its quick path.
    return {name: value for name in labels if (value := getattr(row, name))}
