"""Call the routes for quotas and holds without FastAPI, which would triple their cost.

They stand in front of every model call. A request that is not plainly valid is left to FastAPI,
which words the refusal.
"""

import json
import re
from collections.abc import Awaitable, Callable
from typing import Any, get_args, get_type_hints

from fastapi import Request
from pydantic import TypeAdapter
from starlette.types import Scope

from truetally_server.api.routes import holds, quota
from truetally_server.platform.fields import NAME_PATTERN

_match_path = re.compile(rf"/v1/teams/({NAME_PATTERN.strip('^$')})/(\w+)").fullmatch


class DirectRoute:
    """A route that takes a caller, a team, and one model for its query or its body."""

    def __init__(self, path: str, endpoint: Callable[..., Awaitable[Any]]) -> None:
        self.path = path
        self._endpoint = endpoint
        caller, _, question, answer = get_type_hints(endpoint, include_extras=True).values()
        self._permit = get_args(caller)[1].dependency
        self._validate = TypeAdapter(question).validator.validate_python
        self._encode = TypeAdapter(answer).serializer.to_json

    async def answer(self, scope: Scope, body: bytes) -> bytes | None:
        """Return the JSON to answer with, or None if the query or the body is not valid."""
        request = Request(scope)
        try:
            given = dict(request.query_params) if scope["method"] == "GET" else json.loads(body)
            question = self._validate(given)
        except (ValueError, RecursionError):
            return None
        caller = await self._permit(request)
        return self._encode(await self._endpoint(caller, scope["path_params"]["team"], question))


_ROUTES = {
    ("GET", "quota"): DirectRoute("/v1/teams/{team}/quota", quota.read_quota),
    ("POST", "holds"): DirectRoute("/v1/teams/{team}/holds", holds.take_hold),
}


def direct_route(scope: Scope) -> DirectRoute | None:
    """Return the request's direct route, if it has one, and note it and the team in the scope."""
    if (path := _match_path(scope["path"])) and (route := _ROUTES.get((scope["method"], path[2]))):
        scope["route"], scope["path_params"] = route, {"team": path[1]}
        return route
    return None
