"""One request through a wrapped client: edit it, size the original, and watch the answer."""

import asyncio
import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from operator import attrgetter
from typing import Any

from truetally.background import EXIT_SECONDS
from truetally.sdk.answers import observe
from truetally.sdk.bodies import counted_difference, plain_copy, vocabulary_of
from truetally.sdk.call import Baseline, Body, Call, Metering

PROBE_SECONDS = 10.0
CHAT_PATH = "/chat/completions"
_BETA_MESSAGES_PATH = "/v1/messages?beta=true"
# The paths that are measured, each with the SDK's method that counts such a request.
PROBES = {
    "/v1/messages": "messages.count_tokens",
    _BETA_MESSAGES_PATH: "beta.messages.count_tokens",
    "/responses": "responses.input_tokens.count",
    "/responses?beta=true": "beta.responses.input_tokens.count",
    CHAT_PATH: None,
}
# Their SDK clients have no way to count tokens.
_HOSTS_WITHOUT_PROBE = ("Azure", "Bedrock")
# With these the provider adds to the input or cuts it, and a probe that cannot take them is wrong.
_NO_PROBE_TAKES = frozenset({"thread", "prompt"})
_ONLY_BETA_MESSAGES_TAKES = frozenset({"context_management", "mcp_servers"})


class Exchange:
    """Takes the arguments of an SDK's `post`. `probing_client` is not wrapped."""

    def __init__(self, metering: Metering, probing_client: Any, path: str, arguments: Body) -> None:
        self._metering = metering
        self._probing_client = probing_client
        self._arguments = arguments
        self._options = dict(arguments.get("options") or {})
        # Anthropic's SDK keeps the query of a beta call apart from its path.
        is_beta = "beta" in (self._options.get("qualifiers") or ())
        self._path = _BETA_MESSAGES_PATH if is_beta and path == "/v1/messages" else path
        extra_body = self._options.pop("extra_json", None) or {}
        self._original: Body = plain_copy({**arguments["body"], **extra_body})
        self._sent = self._original
        self._hide_usage_chunk = False
        self._call = Call(metering)

    def edit(self) -> None:
        with self._failing_open():
            self._accept(self._metering.edit(plain_copy(self._original)))

    async def edit_async(self) -> None:
        with self._failing_open():
            edited = self._metering.edit(plain_copy(self._original))
            self._accept(await edited if inspect.isawaitable(edited) else edited)

    def size_in_thread(self, running: set[threading.Thread]) -> None:
        def size() -> None:
            self._size()
            running.discard(thread)

        thread = threading.Thread(target=size, name="truetally-probe", daemon=True)
        running.add(thread)
        try:
            thread.start()
        except RuntimeError:
            running.discard(thread)
            self._call.sized(Baseline())

    def size_in_task(self, running: set["asyncio.Task[None]"]) -> None:
        if not self._has_probe():
            self.size_in_thread(set())
            return
        with self._hole_on_error():
            task = asyncio.get_running_loop().create_task(self._size_async())
            self._call.loop_thread = threading.get_ident()
            running.add(task)
            task.add_done_callback(running.discard)
            task.add_done_callback(lambda _: self._call.sized(Baseline()))

    @contextmanager
    def sending(self) -> Iterator[Body]:
        """Gives the arguments for `post`. Whatever that raises goes on to the caller."""
        body, options = dict(self._sent), self._options
        self._call.name_model(body.get("model"))
        stream_options = body.get("stream_options") or {}
        if self._path == CHAT_PATH and body.get("stream"):
            # Usage comes only on request, in a chunk with no choices that would trip up the caller.
            asked = self._original.get("stream_options") or {}
            self._hide_usage_chunk = not asked.get("include_usage")
            body["stream_options"] = {**stream_options, "include_usage": True}
        if parser := options.get("post_parser"):
            # `parse` raises on an answer that does not fit its schema, which was billed even so.
            options["post_parser"] = lambda answer: parser(self.observed(answer))
        try:
            yield {**self._arguments, "body": body, "options": options}
        except BaseException:
            self._call.answered(None)
            raise

    def observed(self, result: Any) -> Any:
        observe(result, self._call, self._hide_usage_chunk)
        return result

    def _has_probe(self) -> bool:
        host = type(self._probing_client).__name__
        offered = PROBES[self._path] and not any(name in host for name in _HOSTS_WITHOUT_PROBE)
        unseen = _NO_PROBE_TAKES
        if self._path != _BETA_MESSAGES_PATH:
            unseen |= _ONLY_BETA_MESSAGES_TAKES
        return bool(offered and self._metering.may_probe) and not any(
            map(self._original.get, unseen)
        )

    @contextmanager
    def _failing_open(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._call.fail_open("edit_error", f"raised {type(error).__name__}")

    def _accept(self, edited: object) -> None:
        with suppress(TypeError):
            if isinstance(edited, dict):
                self._sent = plain_copy(edited, strict=True)
                # The caller's code is written for a stream or for none, whatever the edit says.
                self._sent.pop("stream", None)
                if "stream" in self._original:
                    self._sent["stream"] = self._original["stream"]
                return
        self._call.fail_open("edit_invalid", "did not return a dict of JSON values")

    def _size(self) -> None:
        with self._hole_on_error():
            if self._has_probe():
                self._call.sized(Baseline(tokens=self._probe(PROBE_SECONDS).input_tokens))
            else:
                counter = self._metering.counter(vocabulary_of(self._sent.get("model")))
                self._call.sized(counted_difference(self._original, self._sent, counter))

    async def _size_async(self) -> None:
        with self._hole_on_error():
            try:
                counted = await self._probe(PROBE_SECONDS)
            except asyncio.CancelledError:
                # `asyncio.run` cancels what is left when it ends, and then waits for it. Without
                # one more try, the last call of every short script would be a hole.
                counted = await self._probe(EXIT_SECONDS)
            self._call.sized(Baseline(tokens=counted.input_tokens))

    def _probe(self, timeout_seconds: float) -> Any:
        method = attrgetter(PROBES[self._path] or "")(self._probing_client)
        # The endpoint refuses a request's other fields, such as max_tokens.
        taken = _parameters(method.__func__)
        headers = self._options.get("headers") or {}
        return method(
            **{name: value for name, value in self._original.items() if name in taken},
            extra_headers={n: v for n, v in headers.items() if "stainless" not in n.lower()},
            extra_query=self._options.get("params"),
            timeout=timeout_seconds,
        )

    @contextmanager
    def _hole_on_error(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            cause = type(error).__name__
            self._metering.recorder.warnings.once(f"a probe failed ({cause}); its row is a hole")
            self._call.sized(Baseline())


@cache
def _parameters(function: Callable[..., object]) -> frozenset[str]:
    return frozenset(inspect.signature(function).parameters)
