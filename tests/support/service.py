"""`regretd serve` as a process, called with curl."""

import json
import re
import signal
import subprocess
import uuid

from tests.support.pipeline import eventually


class Service:
    def __init__(self, pipeline, *flags, **options):
        self._log_path = pipeline.folder / f"serve-{uuid.uuid4().hex}.log"
        with self._log_path.open("wb") as log:
            self.process = subprocess.Popen(pipeline.arguments("serve", "--port=0", *flags), stderr=log, **options)

    def __enter__(self):
        found = eventually(lambda: re.search(r"http://\S+", self.log) or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        self.url = found[0]
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    @property
    def log(self):
        return self._log_path.read_text()

    def call(self, path, body=None, *headers):
        """The status, and the answer's JSON. A body is a dict or bytes, and is marked as JSON by default."""
        command = ["curl", "--silent", "--noproxy", "*", "--max-time", "60", "--write-out", "%{http_code}"]
        command += [word for header in headers for word in ("--header", header)]
        command += [] if body is None else ["--json", "@-"]
        text = json.dumps(body).encode() if isinstance(body, dict) else body
        answer = subprocess.run([*command, self.url + path], input=text, capture_output=True).stdout
        return int(answer[-3:]), json.loads(answer[:-3] or "null")

    def wait_until_ready(self):
        eventually(lambda: self.call("/readyz")[0] == 200)

    def stop(self):
        """The counts of unsent and rejected reports that it logs last."""
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(90) == 0, self.log
        return tuple(map(int, re.search(r"Stopped. Reports unsent: (\d+); rejected: (\d+)", self.log).groups()))
