"""Serving /metrics, /healthz and /readyz."""

import socket
import threading
import time
from collections.abc import Iterable
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler

from prometheus_client import CollectorRegistry, ProcessCollector, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from regretd.errors import RegretdError
from regretd.monitoring.collector import WorkerCollector
from regretd.monitoring.settings import Monitoring

STUCK_AFTER_S = 120  # Every call to Kafka has a time limit, so the loop turns well within this even with no broker.


class MetricsServer:
    def __init__(self, settings: Monitoring) -> None:
        self.collector = WorkerCollector(settings.watch)
        self._started_at_s = time.time()
        registry = CollectorRegistry(auto_describe=False)
        registry.register(self.collector)
        ProcessCollector(registry=registry)
        self._metrics = make_wsgi_app(registry)
        host, port = settings.metrics_host, settings.metrics_port
        try:
            self._server = (_Server6 if ":" in host else _Server)((host, port), _Handler)
        except OSError as error:
            advice = "Choose another --metrics-port or --metrics-host"
            raise RegretdError(f"Cannot serve metrics on {host}:{port}: {error.strerror}. {advice}") from None
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self._server.server_port}/metrics"
        self._server.set_app(self._respond)
        threading.Thread(target=self._server.serve_forever, name="metrics", daemon=True).start()

    def _respond(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        path, worker = environ["PATH_INFO"], self.collector.worker
        if path == "/metrics":
            return self._metrics(environ, start_response)  # type: ignore[no-any-return]
        checks = {
            "/healthz": time.time() - (worker.stepped_at_s if worker else self._started_at_s) < STUCK_AFTER_S,
            "/readyz": bool(worker and worker.ready),
        }
        status = {True: "200 OK", False: "503 Service Unavailable", None: "404 Not Found"}[checks.get(path)]
        start_response(status, [("Content-Type", "text/plain")])
        return [f"{status}\n".encode()]


class _Server(ThreadingWSGIServer):
    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client that hangs up is no news."""


class _Server6(_Server):
    address_family = socket.AF_INET6


class _Handler(WSGIRequestHandler):
    timeout = 30

    def log_message(self, format: str, *args: Any) -> None:
        """Nor is a request."""
