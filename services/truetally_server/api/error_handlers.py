"""Answer every error of the FastAPI application with a problem document."""

from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

from truetally_server.api.failed_authentication import note_if_failed_authentication
from truetally_server.api.permissions import check_permission
from truetally_server.api.problem_documents import problem_response, validation_problem
from truetally_server.platform.errors import Problem, internal_error


def install_error_handlers(api: FastAPI) -> None:
    """Add the handlers for refusals, invalid requests, unknown routes and failures."""

    @api.exception_handler(Problem)
    async def refuse(request: Request, problem: Problem) -> Response:
        note_if_failed_authentication(request.scope, problem)
        return problem_response(problem)

    @api.exception_handler(RequestValidationError)
    async def refuse_invalid(request: Request, error: RequestValidationError) -> Response:
        try:
            await check_permission(request)
        except Problem as refusal:
            return await refuse(request, refusal)
        return problem_response(validation_problem(error.errors()[0]))

    @api.exception_handler(HTTPException)
    async def refuse_unrouted(request: Request, error: HTTPException) -> Response:
        code = HTTPStatus(error.status_code).name.lower()
        response = problem_response(Problem(error.status_code, code, error.detail))
        response.headers.update(error.headers or {})
        return response

    @api.exception_handler(Exception)
    async def fail(request: Request, error: Exception) -> Response:
        return problem_response(internal_error())
