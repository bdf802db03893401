"""The routes. They call the Client on the event loop, since it never waits for the network."""

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from regretd.api.client import Client
from regretd.errors import BadEvent
from regretd.http import bodies, openapi
from regretd.http.guards import Gate, read


def application(client: Client, gate: Gate) -> Starlette:
    async def choose(request: Request) -> Response:
        gate.admit(request)
        body = await read(request, bodies.Choose, bodies.MOST_CHOOSE_BYTES)
        context = {field: value for field, value in (body.context or {}).items() if value is not None}
        choice = client.choose(body.key, body.experts, context=context)
        return JSONResponse({"expert": choice.expert, "probability": choice.probability, "token": choice.token})

    async def report(request: Request) -> Response:
        gate.admit(request)
        body = await read(request, bodies.Report, bodies.MOST_REPORT_BYTES)
        if body.failure == (body.loss is not None):
            raise BadEvent("malformed", "a report has either loss or failure; give one")
        if body.loss is None:
            client.fail(body.token)
        else:
            client.report(body.token, body.loss)
        return Response(status_code=202)

    async def health(request: Request) -> Response:
        gate.check_host(request)
        return JSONResponse({"unsent": client.unsent, "rejected": client.rejected})

    async def ready(request: Request) -> Response:
        answer = await health(request)
        if not client.wait_until_current(0):
            raise HTTPException(503, "the learners are not read yet; if this lasts, the log says why")
        return answer

    async def describe(request: Request) -> Response:
        gate.check_host(request)
        return JSONResponse(described)

    described = openapi.description()
    routes = [
        Route("/choose", choose, methods=["POST"]),
        Route("/report", report, methods=["POST"]),
        Route("/healthz", health),
        Route("/readyz", ready),
        Route("/openapi.json", describe),
    ]
    app = Starlette(routes=routes, exception_handlers={HTTPException: _refuse, BadEvent: _refuse})
    app.router.redirect_slashes = False
    return app


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    return JSONResponse({"error": str(error)}, 400)
