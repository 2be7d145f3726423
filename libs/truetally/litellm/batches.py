"""Hold a provider's batch when LiteLLM submits it, and record its rows once it is seen to end."""

import asyncio
from collections.abc import Callable
from typing import Any

from litellm.batches.batch_utils import fetch_batch_managed_file_content

from truetally.batch_holds import ENDED_STATUSES, BatchHolds, release_batch
from truetally.billed_rows import record_billed_rows
from truetally.litellm.names import Model, model_of, models_behind
from truetally.recorder import Recorder
from truetally.sdk.readers import json_object
from truetally.sdk.stored_results import is_billed_result
from truetally_core.formats.provider_responses import read_response
from truetally_core.formats.usage_names import part_of


async def hold_batch(recorder: Recorder, member: str | None, request: dict[str, Any]) -> BatchHolds:
    """Return the holds for the requests in a batch's file, or raise `LimitReached`."""
    provider = _provider(request)
    holds = BatchHolds(recorder, member, provider.provider)
    content = await _fetch(request.get("input_file_id"), request)
    entries = None if content is None else map(json_object, content.splitlines())
    await asyncio.to_thread(holds.take, entries, _names_of_models(provider))
    return holds


async def record_batch(
    recorder: Recorder, member: str | None, request: dict[str, Any], batch: object
) -> bool:
    """Record the results of a batch that has ended, and return whether that is done."""
    if part_of(batch, "status") not in ENDED_STATUSES:
        return False
    batch_id, file_id = str(part_of(batch, "id")), part_of(batch, "output_file_id")
    content = await _fetch(file_id, request) if file_id else b""
    provider = _provider(request).provider
    unread = await asyncio.to_thread(_record_lines, recorder, member, provider, content or b"")
    if content is None or unread:
        recorder.warnings.once(f"results of the batch {batch_id} could not be read or counted")
        return False
    release_batch(recorder, batch_id, member)
    return True


def _record_lines(
    recorder: Recorder, member: str | None, provider: str | None, content: bytes
) -> int:
    """Record each billed result under the provider's id. Return how many lines were unreadable."""
    shared = {"member": member, "provider": provider, "source": "litellm", "usage_only": True}
    unread = 0
    for entry in map(json_object, filter(bytes.strip, content.splitlines())):
        if "custom_id" not in entry:
            unread += 1
        elif is_billed_result(entry):
            try:
                billed = read_response(entry, provider)
            except ValueError:
                unread += 1
            else:
                record_billed_rows(recorder, billed, shared | {"model": billed.model})
    return unread


async def _fetch(file_id: object, request: dict[str, Any]) -> bytes | None:
    provider = request.get("custom_llm_provider") or "openai"
    try:
        content: bytes = await fetch_batch_managed_file_content(
            file_id, custom_llm_provider=provider, litellm_params=request
        )
    except Exception:
        return None
    return content


def _provider(request: dict[str, Any]) -> Model:
    return model_of(None, request.get("custom_llm_provider") or "openai")


def _names_of_models(provider: Model) -> Callable[[object], object]:
    """Return what gives a request's model. On Azure a request names a deployment."""
    names: dict[str, object] = {}

    def name_of(model: object) -> object:
        if provider.provider != "azure" or not isinstance(model, str):
            return model
        if model not in names:
            names[model] = models_behind(model, None)[0].name
        return names[model]

    return name_of
