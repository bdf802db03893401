"""A real Prometheus server."""

import json
import shutil
import time
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import urlopen

from regretd.local.conda import conda_prefix
from regretd.local.ports import LOOPBACK, free_port
from regretd.local.tether import Tethered

BOOT_TIMEOUT_S = 60


class Prometheus:
    """A context manager that scrapes `targets` ("HOST:PORT") as the job "regretd", and evaluates rules, every second.

    Prometheus takes about five seconds to notice its targets, so poll `query` until it has an answer.
    """

    def __init__(self, root, targets, rule_files=()):
        self.address = f"{LOOPBACK}:{free_port()}"
        self._root = root
        self._config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(Path(path).absolute()) for path in rule_files],
            "scrape_configs": [{"job_name": "regretd", "static_configs": [{"targets": list(targets)}]}],
        }

    def query(self, expr):
        """The expression's series at this instant, as (labels, value). A scalar is one series without labels."""
        try:
            with urlopen(f"http://{self.address}/api/v1/query?{urlencode({'query': expr})}", timeout=30) as response:
                data = json.load(response)["data"]
        except HTTPError as error:
            raise ValueError(f"Prometheus refused {expr}: {error.read().decode()}") from error
        if data["resultType"] == "scalar":
            return [({}, float(data["result"][1]))]
        return [(series["metric"], float(series["value"][1])) for series in data["result"]]

    def __enter__(self):
        program = shutil.which("prometheus") or conda_prefix("prometheus", "2") / "bin/prometheus"
        self._root.mkdir(parents=True, exist_ok=True)
        (self._root / "prometheus.yml").write_text(json.dumps(self._config))  # JSON is YAML too.
        flags = "--config.file=prometheus.yml", "--storage.tsdb.path=series", f"--web.listen-address={self.address}"
        self._server = Tethered([program, *flags], self._root / "prometheus.log", cwd=self._root)
        deadline = time.monotonic() + BOOT_TIMEOUT_S
        while "Server is ready" not in self._server.output():
            if not self._server.running or time.monotonic() > deadline:
                self._server.kill()
                raise RuntimeError(f"Prometheus did not start:\n{self._server.output()}")
            time.sleep(0.05)
        return self

    def __exit__(self, *_):
        self._server.kill()
