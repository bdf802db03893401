"""The service's description, from the models that it checks bodies with."""

from importlib.metadata import version
from typing import Any

from pydantic import BaseModel

from regretd.http.bodies import Choose, Chosen, Health, Problem, Report

_REFUSALS = {
    "400": "The body is wrong.",
    "401": "The bearer token is missing or wrong.",
    "408": "The body came too slowly.",
    "413": "The body is too large.",
    "415": "The body is not marked as JSON.",
    "421": "On loopback, the Host header names another address.",
}


def description() -> dict[str, Any]:
    alive = {"200": _body("It runs.", Health)}
    ready = {"200": _body("It has.", Health), "503": _body("Not yet, so /choose may draw evenly.", Problem)}
    return {
        "openapi": "3.1.0",
        "info": {"title": "regretd", "version": version("regretd"), "description": "Choose an expert, and report."},
        "paths": {
            "/choose": _post("choose", "Draw an expert", Choose, {"200": _body("The draw.", Chosen)}),
            "/report": _post("report", "Say how a choice went", Report, {"202": {"description": "It is queued."}}),
            "/healthz": {"get": {"operationId": "health", "summary": "Whether it runs", "responses": alive}},
            "/readyz": {"get": {"operationId": "ready", "summary": "Whether it has the learners", "responses": ready}},
        },
        "components": {
            "schemas": {each.__name__: each.model_json_schema() for each in (Choose, Chosen, Report, Health, Problem)},
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
        },
    }


def _post(name: str, summary: str, takes: type[BaseModel], answers: dict[str, Any]) -> dict[str, Any]:
    return {
        "post": {
            "operationId": name,
            "summary": summary,
            "security": [{"bearer": []}, {}],
            "requestBody": _body(summary, takes) | {"required": True},
            "responses": answers | {status: _body(text, Problem) for status, text in _REFUSALS.items()},
        }
    }


def _body(about: str, model: type[BaseModel]) -> dict[str, Any]:
    schema = {"$ref": f"#/components/schemas/{model.__name__}"}
    return {"description": about, "content": {"application/json": {"schema": schema}}}
