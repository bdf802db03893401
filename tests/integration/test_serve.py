"""`regretd serve`, called with curl."""

import json
import os

import jsonschema
import pytest
from starlette.exceptions import HTTPException
from starlette.requests import Request

from regretd.errors import BadSettings, RegretdError
from regretd.http.bodies import MOST_CHOOSE_BYTES
from regretd.http.guards import Gate
from regretd.http.settings import Serving
from tests.support.inline import QuickPipeline, command, work
from tests.support.service import Service

SECRET = "0123456789-secret"
BEARER = f"Authorization: Bearer {SECRET}"
CHOOSE = {"key": "k", "experts": ["a", "b"]}


@pytest.fixture(scope="module")
def learnt(broker, tmp_path_factory):
    with QuickPipeline(broker.address, tmp_path_factory.mktemp("serve")) as pipeline:
        pipeline.create_topic("losses", 1)
        pipeline.send([("k", {"losses": {"a": 1, "b": 0}, "settings": {"epsilon": 0.5}})])
        work(pipeline, 1)
        yield pipeline


@pytest.fixture(scope="module")
def service(learnt):
    with Service(learnt) as running:
        running.wait_until_ready()
        yield running


def test_it_serves_the_learnt_policy_on_loopback(service):
    status, chosen = service.call("/choose", CHOOSE)
    assert (status, service.url.startswith("http://127.0.0.1:")) == (200, True)
    assert chosen["probability"] == pytest.approx({"a": 1 / 3, "b": 2 / 3}[chosen["expert"]])


def test_the_description_matches_the_answers(service):
    status, described = service.call("/openapi.json")
    assert (status, described["paths"].keys()) == (200, {"/choose", "/report", "/healthz", "/readyz"})
    for path, body in [("/choose", CHOOSE), ("/choose", {}), ("/report", {}), ("/healthz", None), ("/readyz", None)]:
        status, answer = service.call(path, body)
        documented = described["paths"][path]["get" if body is None else "post"]["responses"][str(status)]
        jsonschema.validate(answer, documented["content"]["application/json"]["schema"] | described)


@pytest.mark.parametrize(
    ("path", "body", "headers", "status", "cause"),
    [
        ("/choose", {"key": "k"}, [], 400, "experts is missing"),
        ("/choose", CHOOSE | {"experts": []}, [], 400, "no expert"),
        ("/choose", CHOOSE | {"contxt": {}}, [], 400, "contxt is not a known field"),
        ("/choose", CHOOSE | {"context": {"tier": 0.5}}, [], 400, "context.tier is 0.5"),
        ("/choose", CHOOSE | {"context": dict.fromkeys("abcdefghi", 1)}, [], 400, "8"),
        ("/choose", b"{", [], 400, "Invalid JSON"),
        ("/choose", b"[" * 10_000, [], 400, "Invalid JSON"),
        ("/report", {"token": "x", "loss": 1}, [], 400, "not that of a choice"),
        ("/report", {"token": "x"}, [], 400, "either loss or failure"),
        ("/report", {"token": "x", "loss": 1, "failure": True}, [], 400, "either loss or failure"),
        ("/choose", CHOOSE, ["Content-Type: text/plain"], 415, "application/json"),
        ("/choose", b" " * (MOST_CHOOSE_BYTES + 1), [], 413, "more than"),
        ("/choose", b" " * (MOST_CHOOSE_BYTES + 1), ["Transfer-Encoding: chunked"], 413, "more than"),
        ("/choose", CHOOSE, ["Host: rebound.example"], 421, "Host"),
        ("/report", {}, ["Host: localhost.example:80"], 421, "Host"),
        ("/readyz", None, ["Host: 127.0.0.1.example"], 421, "Host"),
        ("/choose", None, [], 405, "Not Allowed"),
        ("/docs", None, [], 404, "Not Found"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_told_why(service, path, body, headers, status, cause):
    given, answer = service.call(path, body, *headers)
    assert (given, cause in answer["error"]) == (status, True), answer


def test_every_name_of_loopback_will_do(service):
    hosts = ("localhost", "LOCALHOST:1", "[::1]:8464", "127.0.0.2")
    assert {service.call("/healthz", None, f"Host: {host}")[0] for host in hosts} == {200}


def test_the_token_of_the_largest_request_fits_a_report(service):
    experts = [f"{n:01000}" for n in range(MOST_CHOOSE_BYTES // 1004)]
    _, chosen = service.call("/choose", {"key": "large", "experts": experts})
    assert service.call("/report", {"token": chosen["token"], "loss": 1})[0] == 202


def test_a_guarded_service_from_before_the_topics_until_sigterm(pipeline):
    with Service(pipeline, env=os.environ | {"REGRETD_BEARER_TOKEN": SECRET}) as guarded:
        assert (guarded.call("/healthz"), guarded.call("/readyz")[0]) == ((200, {"unsent": 0, "rejected": 0}), 503)
        for wrong in ([], [BEARER[:-1]], [BEARER + "é"], [f"Authorization: Basic {SECRET}"]):
            assert [guarded.call(path, CHOOSE, *wrong)[0] for path in ("/choose", "/report")] == [401, 401]

        _, chosen = guarded.call("/choose", CHOOSE | {"context": {"tenant": "acme"}}, BEARER)
        for outcome in ({"loss": 2}, {"failure": True}, {"loss": 3, "failure": False}):
            assert guarded.call("/report", {"token": chosen["token"]} | outcome, BEARER) == (202, None)
        pipeline.create_topic("losses", 1)
        assert guarded.stop() == (0, 0)
    events = [json.loads(message.value()) for message in pipeline.messages("losses", 3)]
    assert [(event.get("loss"), event.get("failure")) for event in events] == [(2, None), (None, True), (3, None)]
    assert {(event["served"]["choice"], event["context"]["tenant"]) for event in events} == {(chosen["expert"], "acme")}
    assert SECRET not in guarded.log


def test_off_loopback_any_host_will_do_but_only_with_the_token(tmp_path):
    (tmp_path / "token").write_text(SECRET + "\n")
    gate = Gate(Serving(host="0.0.0.0", bearer_token_file=tmp_path / "token"))
    gate.admit(Request({"type": "http", "headers": [(b"host", b"router"), (b"authorization", BEARER[15:].encode())]}))
    with pytest.raises(HTTPException, match="401"):
        gate.admit(Request({"type": "http", "headers": [(b"host", b"localhost")]}))


def test_what_it_refuses_to_start_with(learnt, service, monkeypatch):
    monkeypatch.setattr("regretd.cli.serve.on_stop", lambda: None)
    monkeypatch.setattr("regretd.monitoring.logs.start", lambda _: None)
    taken = f"--port={service.url.rpartition(':')[2]}"
    with pytest.raises(BadSettings, match="not loopback"):
        command(learnt, "serve", taken, "--host=0.0.0.0")
    with pytest.raises(BadSettings, match="16 or more") as caught:
        command(learnt, "serve", taken, "--bearer-token=hunter2")
    assert "hunter2" not in str(caught.value)
    with pytest.raises(RegretdError, match=r"already in use.*--port"):
        command(learnt, "serve", taken)
