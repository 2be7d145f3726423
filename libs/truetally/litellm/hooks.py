"""The callback that takes a hold before each call through LiteLLM, and records it afterwards."""

import os
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import litellm
from litellm.integrations.custom_logger import CustomLogger
from litellm.proxy._types import ProxyException

from truetally.batch_holds import BatchHolds
from truetally.billed_rows import record_billed_rows
from truetally.client import Client
from truetally.errors import LimitReached
from truetally.estimates import Output, estimate, hold_fields
from truetally.hold import hold_body, new_request_id
from truetally.litellm.batches import hold_batch, record_batch
from truetally.litellm.holds import LoopHolds
from truetally.litellm.names import Model, Payer, model_of, models_behind, payer_of
from truetally.recorder import Recorder
from truetally_core.expected_usage import ExpectedUsage
from truetally_core.formats.provider_responses import BilledResponse, read_response
from truetally_core.formats.usage_names import extractors_for, part_of

DEFAULT_TEAM_VARIABLE = "TRUETALLY_DEFAULT_TEAM"
DEFAULT_TEAM = "litellm"
STARTUP_SECONDS = 5.0
# Calls whose end LiteLLM never reports are forgotten, oldest first, past this many.
MAX_CALLS_IN_PROGRESS = 50_000

# The key of a call's id in LiteLLM's metadata. Callers can choose LiteLLM's own ids.
_ID_KEY = "truetally_request_id"
_TEXT_CALLS = (
    *("completion", "text_completion", "anthropic_messages", "responses", "compact_responses"),
    *("generate_content", "generate_content_stream"),
)
_OTHER_CALLS = (
    *("embedding", "embeddings", "rerank", "ocr", "speech", "video_generation", "create_video"),
)
_CALLS_BY_OUTPUT: dict[Output, tuple[str, ...]] = {
    "text": _TEXT_CALLS,
    "pictures": ("image_generation", "image_edit"),
    "transcript": ("transcription", "audio_transcription"),
    "other": _OTHER_CALLS,
}
_SUBMITS_BATCH, _FETCHES_BATCH = "acreate_batch", "aretrieve_batch"
_PASS_THROUGH_CALLS = ("pass_through_endpoint", "llm_passthrough_route")


def _with_async_names(*names: str) -> frozenset[str]:
    return frozenset((*names, *(f"a{name}" for name in names)))


_OUTPUTS = {
    name: output for output, names in _CALLS_BY_OUTPUT.items() for name in _with_async_names(*names)
}
_IS_PASSED_THROUGH = _with_async_names(*_PASS_THROUGH_CALLS)
_IS_BILLED = _IS_PASSED_THROUGH.union(_OUTPUTS)


@dataclass(slots=True)
class _Call:
    """A call between its hold and its row."""

    request_id: str
    payer: Payer
    model: Model = Model(None, None)  # noqa: RUF009
    # The request for its hold, if anything may have been set aside.
    hold: dict[str, Any] | None = None
    # The most that it can use, if a hard limit may apply.
    usage: ExpectedUsage | None = None
    batch_holds: BatchHolds | None = None


# LiteLLM skips callbacks for a request with `"no-log": true`, except those whose class has
# "_PROXY_" in its name, as its own spend tracking does.
class Truetally_PROXY_Meter(CustomLogger):  # type: ignore[misc]  # noqa: N801
    """Records each billed call as a usage-only row, and refuses calls past a hard limit."""

    def __init__(self, client: Client, default_team: str | None = None) -> None:
        super().__init__()
        self._own = client.recorder
        self._default_team = default_team and client.for_team(default_team).recorder.team
        self._calls: OrderedDict[str, _Call] = OrderedDict()
        self._recorded_batches: OrderedDict[tuple[str | None, str], None] = OrderedDict()
        outboxes = self._own.runtime.outboxes
        self._holds = LoopHolds(outboxes.url or "", outboxes.key or "")

    async def async_pre_call_hook(
        self, user_api_key_dict: Any, cache: Any, data: dict[str, Any], call_type: str
    ) -> None:
        """Take a hold for the call, or answer 429."""
        if call_type not in _IS_BILLED and call_type not in (_SUBMITS_BATCH, _FETCHES_BATCH):
            return
        call = _Call(new_request_id(), payer_of(user_api_key_dict))
        if call_type in _IS_BILLED and self._recorder(call.payer).needs_holds():
            models = models_behind(data.get("model"), user_api_key_dict.team_id)
            # Of several, the one that the router picks is checked then.
            model = models[0] if len(models) == 1 else Model(None, None)
            if call_type not in _IS_PASSED_THROUGH:
                call.usage = estimate(data, _OUTPUTS[call_type])
            if refusal := await self._hold(call, model):
                raise _refusal(refusal)
        # The body of a call that is passed through goes to the provider as it is.
        if call_type not in _IS_PASSED_THROUGH:
            _remember(self._calls, call.request_id, call)
            for metadata in _own_metadata(data):
                metadata[_ID_KEY] = call.request_id

    async def async_pre_call_deployment_hook(self, kwargs: dict[str, Any], call_type: Any) -> None:
        """Check the limits again if the router, or a fallback, has picked another model."""
        if (call := self._find_call(kwargs)) is None:
            return
        recorder = self._recorder(call.payer)
        if call_type == _SUBMITS_BATCH and recorder.needs_holds() and not call.batch_holds:
            try:
                call.batch_holds = await hold_batch(recorder, call.payer.member, kwargs)
            except LimitReached as error:
                raise _refusal(error) from None
        elif call.usage and call_type in _OUTPUTS:
            model = _model_in(kwargs)
            if model != call.model and (refusal := await self._hold(call, model)):
                # After a 429 the router would take the deployment away from other teams too.
                raise litellm.BadRequestError(str(refusal), kwargs.get("model"), "truetally")

    async def async_post_call_success_deployment_hook(
        self, request_data: dict[str, Any], response: Any, call_type: Any
    ) -> None:
        """Name a new batch's holds after it, or record the results of one that has ended."""
        if call_type not in (_SUBMITS_BATCH, _FETCHES_BATCH):
            return
        if (call := self._take_call(request_data)) is None:
            return
        recorder = self._recorder(call.payer)
        batch = (recorder.team, str(response.id))
        if call.batch_holds:
            call.batch_holds.name_after(response.id)
        elif call_type == _FETCHES_BATCH and batch not in self._recorded_batches:
            is_done = await record_batch(recorder, call.payer.member, request_data, response)
            if is_done:
                _remember(self._recorded_batches, batch, None)

    async def async_log_success_event(
        self, kwargs: dict[str, Any], response_obj: Any, start_time: Any, end_time: Any
    ) -> None:
        """Record the call's row."""
        if kwargs.get("call_type") not in _IS_BILLED:
            return
        logged, params = kwargs.get("standard_logging_object"), kwargs.get("litellm_params") or {}
        # A call that LiteLLM makes itself, or a second one for the same request, has no hold.
        call = self._take_call(params) or _Call(new_request_id(), _logged_payer(logged, params))
        if kwargs.get("cache_hit"):
            self._release(call)
            return
        call.model = _model_in(kwargs, params)
        usage = part_of(logged, "metadata", "usage_object") or part_of(response_obj, "usage")
        tier = part_of(logged, "cost_breakdown", "service_tier")
        was_left = any(each.get("client_disconnected") is True for each in _metadata(params))
        self._record(call, usage, tier or part_of(response_obj, "service_tier"), was_left)

    async def async_post_call_failure_hook(
        self,
        request_data: dict[str, Any],
        original_exception: Exception,
        user_api_key_dict: Any,
        traceback_str: str | None = None,
    ) -> None:
        """Give back the hold of a call that failed, or record what its broken stream had used."""
        if (call := self._take_call(request_data)) is None:
            return
        if usage := _usage_before_failure(request_data):
            self._record(call, usage, None, is_cut_short=True)
        else:
            self._release(call)

    async def _hold(self, call: _Call, model: Model) -> LimitReached | None:
        """Take the call's hold for a model, in place of any for another. Return a refusal."""
        fields = hold_fields(call.usage or ExpectedUsage(), *model)
        if call.usage is None:
            # Its row has another id and would not release a hold, so it only asks if room is left.
            fields["ttl_seconds"] = 1
        body = hold_body(call.request_id, member=call.payer.member, **fields)
        hold = await self._holds.take(self._recorder(call.payer), body)
        if not hold.granted:
            return LimitReached(hold.reason, hold.blocked_by)
        call.model, call.hold = model, body if hold.is_held or hold.unchecked else call.hold
        return None

    def _recorder(self, payer: Payer) -> Recorder:
        runtime = self._own.runtime
        if self._default_team or runtime.outboxes.has_fleet_key:
            return Recorder(runtime, payer.team or self._default_team or DEFAULT_TEAM)
        return self._own

    def _find_call(self, params: dict[str, Any]) -> _Call | None:
        ids = (each.get(_ID_KEY) for each in _metadata(params))
        calls = (self._calls.get(each) for each in ids if isinstance(each, str))
        return next(filter(None, calls), None)

    def _take_call(self, params: dict[str, Any]) -> _Call | None:
        call = self._find_call(params)
        return call and self._calls.pop(call.request_id)

    def _release(self, call: _Call) -> None:
        if call.batch_holds:
            call.batch_holds.give_back()
        if call.hold:
            recorder = self._recorder(call.payer)
            recorder.runtime.hold_taker().release(recorder, call.hold)

    def _record(self, call: _Call, usage: object, tier: object, is_cut_short: bool) -> None:
        try:
            billed = read_response({"usage": usage, "service_tier": tier})
        except Exception:
            billed = BilledResponse()
        if is_cut_short:
            billed.usages[0].doubts.append("its stream ended before the final usage")
        elif not any(billed.usages[0].counts.values()):
            billed.usages[0].doubts.append("LiteLLM gave no usage for it that could be read")
        fields = {
            "request_id": call.request_id,
            "member": call.payer.member,
            "model": call.model.name,
            "provider": call.model.provider,
            "source": "litellm",
            "usage_only": True,
        }
        record_billed_rows(self._recorder(call.payer), billed, fields)


def meter_from_environment() -> Truetally_PROXY_Meter:
    """Return the callback for `TRUETALLY_URL` and `TRUETALLY_KEY`, ready for its first call."""
    client = Client()
    # Loading this is slow, so it is done now and not on the gateway's event loop.
    extractors_for(None)
    if client.recorder.needs_holds():
        client.recorder.runtime.hold_taker()
    # The first round of shipping learns whether the key is a fleet key.
    client.flush(STARTUP_SECONDS)
    return Truetally_PROXY_Meter(client, os.environ.get(DEFAULT_TEAM_VARIABLE) or None)


def _remember(entries: OrderedDict[Any, Any], key: object, value: object) -> None:
    entries[key] = value
    if len(entries) > MAX_CALLS_IN_PROGRESS:
        entries.popitem(last=False)


def _model_in(kwargs: dict[str, Any], params: dict[str, Any] | None = None) -> Model:
    """Return the model of the deployment that a call goes to."""
    bases = (part_of(each, "model_info", "base_model") for each in _metadata(params or kwargs))
    base_model = next(filter(None, bases), None)
    return model_of(kwargs.get("model"), kwargs.get("custom_llm_provider"), base_model)


def _refusal(error: LimitReached) -> Exception:
    refusal: Exception = ProxyException(
        message=str(error),
        type="budget_exceeded",
        param=None,
        code=429,
        # Providers' SDKs would otherwise try a 429 again at once.
        headers={"x-should-retry": "false"},
    )
    return refusal


def _metadata(params: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield a call's metadata, which LiteLLM keeps under one name or the other by endpoint."""
    for name in ("litellm_metadata", "metadata"):
        if isinstance(metadata := params.get(name), dict):
            yield metadata


def _own_metadata(data: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the metadata that LiteLLM filled in. Any other is the caller's, for the provider."""
    return [each for each in _metadata(data) if "user_api_key_hash" in each]


def _logged_payer(logged: object, params: dict[str, Any]) -> Payer:
    keys = (each.get("user_api_key_auth") for each in _metadata(params))
    # A caller can put JSON there, but not LiteLLM's own object.
    if key := next((each for each in keys if hasattr(each, "team_id")), None):
        return payer_of(key)
    return payer_of(part_of(logged, "metadata"), "user_api_key_")


def _usage_before_failure(request_data: dict[str, Any]) -> object:
    usage = request_data.get("combined_usage_object")
    # A caller can put JSON there, but not LiteLLM's own object.
    return usage if getattr(usage, "completion_tokens", 0) else None
