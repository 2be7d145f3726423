"""One billed request through a wrapped client: edit it, send it, and watch the response."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from truetally.estimates import estimate, hold_fields
from truetally.hold import NO_ROOM, Hold, hold_body
from truetally.sdk.baselines import BaselineSizer
from truetally.sdk.bodies import plain_copy
from truetally.sdk.call import Baseline, Body, Call, Metering
from truetally.sdk.endpoints import (
    BETA_MESSAGES_PATH,
    CHOICES_PATHS,
    CONVERSATION_PATHS,
    PROBE_METHODS,
    output_of,
)
from truetally.sdk.readers import observe
from truetally_core.formats.usage_names import part_of


class Exchange:
    """Follows one call of an SDK's `post`, whose keyword arguments it takes."""

    def __init__(self, metering: Metering, path: str, arguments: Body) -> None:
        self._metering = metering
        self._arguments = arguments
        self._options = dict(arguments.get("options") or {})
        # Anthropic's SDK keeps the query of a beta call apart from its path.
        is_beta = "beta" in (self._options.get("qualifiers") or ())
        self._path = BETA_MESSAGES_PATH if is_beta and path == "/v1/messages" else path
        self._edit = metering.edit if self._path in PROBE_METHODS else None
        body = {**arguments["body"], **(self._options.get("extra_json") or {})}
        self._original: Body = plain_copy(body) if self._edit else body
        self._sent = self._original
        self._call = Call(metering, usage_only=self._edit is None)
        self._has_response = False

    def edit(self) -> None:
        """Run the caller's edit, if there is one. If it fails, the original will be sent."""
        if self._edit:
            with self._failing_open():
                self._accept(self._edit(plain_copy(self._original)))

    async def edit_async(self) -> None:
        """Do as `edit` does, with an edit that may be async."""
        if self._edit:
            with self._failing_open():
                edited = self._edit(plain_copy(self._original))
                self._accept(await edited if inspect.isawaitable(edited) else edited)

    def check_limits(self) -> None:
        """Take a hold if a hard limit may apply, or raise `LimitReached`."""
        recorder = self._metering.recorder
        if recorder.needs_holds():
            taker = recorder.runtime.hold_taker()
            hold = taker.take(recorder, self._hold_body())
            if self._drop_edit_after(hold):
                hold = taker.take(recorder, self._hold_body())
            hold.raise_if_refused()

    async def check_limits_async(self) -> None:
        """Do as `check_limits` does, without blocking the event loop."""
        recorder = self._metering.recorder
        if recorder.needs_holds():
            taker = recorder.runtime.hold_taker()
            hold = await taker.take_async(recorder, self._hold_body())
            if self._drop_edit_after(hold):
                hold = await taker.take_async(recorder, self._hold_body())
            hold.raise_if_refused()

    def needs_sizing(self) -> bool:
        """Return whether the edit changed anything but the model, which alone saves no tokens."""
        return bool(self._edit) and self._original | {"model": 0} != self._sent | {"model": 0}

    def sizer(self, probe_client: Any) -> BaselineSizer:
        """Return what finds the size of the unedited request."""
        request = self._path, self._options, self._original, self._sent
        return BaselineSizer(self._metering, self._call, probe_client, *request)

    @contextmanager
    def sending(self) -> Iterator[Body]:
        """Yield the arguments for `post`. Whatever `post` raises goes on to the caller."""
        if not self.needs_sizing():
            self._call.set_baseline(Baseline(extra_tokens=0))
        self._describe(self._call, self._sent.get("model"))
        arguments, options = dict(self._arguments), dict(self._options)
        if self._edit:
            arguments["body"] = dict(self._sent)
            options.pop("extra_json", None)
        if self._is_choices_stream():
            asked = {**(self._sent.get("stream_options") or {}), "include_usage": True}
            options["extra_json"] = {**(options.get("extra_json") or {}), "stream_options": asked}
        if parser := options.get("post_parser"):
            # `parse` raises on a response that does not fit its schema, which was billed even so.
            options["post_parser"] = lambda response: parser(self.observed(response))
        try:
            yield arguments | {"options": options}
        except BaseException:
            if not self._has_response:
                self._call.set_unanswered()
            raise

    def observed(self, result: Any) -> Any:
        """Watch what `post` returned, unless its attempts were watched. Return it."""
        if not self._has_response:
            self._observe(result, self._call)
        return result

    def observe_attempt(self, request: Any, response: Any) -> None:
        """Watch one of the HTTP requests that Anthropic's middleware made for this call.

        Each is billed on its own. Only the first is the request that was sized.
        """
        if request.path not in PROBE_METHODS:
            return
        model = part_of(request.json, "model")
        call = self._call
        if self._has_response:
            call = Call(self._metering, usage_only=self._edit is None)
        if call is not self._call or model != self._sent.get("model"):
            call.discard_baseline()
        self._describe(call, model)
        self._observe(response, call)

    def _hold_body(self) -> Body:
        labels = self._metering.labels
        self._describe(self._call, self._sent.get("model"))
        model = self._call.model_label or self._sent.get("model") or labels.get("model")
        most = estimate(self._sent, output_of(self._path))
        saved = None
        if self.needs_sizing():
            saved = max(0, estimate(self._original).input_tokens - most.input_tokens)
        fields = hold_fields(most, model, labels.get("provider"), saved)
        return hold_body(self._call.request_id, member=labels.get("member"), **fields)

    def _drop_edit_after(self, hold: Hold) -> bool:
        """Go back to the original request if a limit on savings may be what refused the hold."""
        if hold.reason not in NO_ROOM or not self.needs_sizing():
            return False
        self._sent = self._original
        self._call.set_usage_only()
        return True

    def _describe(self, call: Call, model: object) -> None:
        call.requested_model = model
        call.model_label = None
        if self._path in CONVERSATION_PATHS and model == self._original.get("model"):
            labels = self._metering.labels
            # An Azure request names a deployment, so the client's label is the better name too.
            on_azure = labels.get("provider") == "azure"
            call.model_label = labels.get("model") if on_azure else self._metering.model

    def _observe(self, result: object, call: Call) -> None:
        self._has_response = True
        asked = self._original.get("stream_options") or {}
        # The usage chunk has no choices, which would trip up a caller who does not expect it.
        hide_usage = self._is_choices_stream() and not asked.get("include_usage")
        choices = self._sent.get("n")
        observe(result, call, choices=choices if type(choices) is int else 1, hide_usage=hide_usage)

    def _is_choices_stream(self) -> bool:
        return self._path in CHOICES_PATHS and bool(self._sent.get("stream"))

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
