"""What the campaign does to workers, connections and brokers. Each fault returns once it has struck and passed."""

import os
import signal
import threading
import time

from tests.support.pipeline import eventually
from tests.support.proxy import Api

COMMIT_STEPS = (Api.PRODUCE, Api.ADD_OFFSETS, Api.OFFSET_COMMIT, Api.END_TRANSACTION, Api.END_TRANSACTION)
_TRAP_WAIT_S = 20
_LAUNCHING = threading.Lock()


class Missed(Exception):
    """The worker never reached the step, so the fault does not count."""


class Seat:
    """One worker at a time, restarted as a supervisor would. The proxy knows it by `name`."""

    def __init__(self, name, pipeline, proxy, random, session_s, flags):
        self.name, self._pipeline, self._proxy, self._random, self._session_s = name, pipeline, proxy, random, session_s
        self._flags = (*flags, "--client-property", f"client_id={name}")
        self.worker = None

    def fill(self):
        with _LAUNCHING:
            self.worker = self._pipeline.launch(*self._flags)

    def wait_until_ready(self):
        """A worker may give up only at its start, if the cluster does not answer."""

        def ready():
            if self.worker.process.poll() is not None:
                log = self.worker.log
                assert "INFO Reading" not in log and "Traceback" not in log, f"It gave up:\n{log}"
                self.fill()
            return self.worker.get("/readyz")[0] == 200 or time.sleep(0.2)

        eventually(ready, 180)

    def wait_until_working(self):
        """So that a fault finds work in flight, and a worker that hangs is noticed."""
        before = self._commits()
        eventually(lambda: self.wait_until_ready() or self._commits() > before + 2, 180)

    def _commits(self):
        return self._proxy.requests[self.name, Api.END_TRANSACTION]

    def _caught(self, *steps, cut=False):
        trap = self._proxy.trap(self.name, self._random.choice(steps), cut)
        if not trap.sprung.wait(_TRAP_WAIT_S):
            trap.release()
            raise Missed
        return trap

    def _toss(self):
        return self._random.random() < 0.5

    def kill(self):
        self.worker.kill()
        self.fill()

    def kill_in_commit(self):
        trap = self._caught(*COMMIT_STEPS)
        self.kill()
        trap.release(deliver=self._toss())

    def kill_in_restore(self):
        self.kill()
        self._caught(Api.OFFSET_FETCH).release()
        self._caught(Api.FETCH).release()
        self.kill()

    def pause(self):
        self.worker.process.send_signal(signal.SIGSTOP)
        time.sleep(self._session_s * self._random.uniform(1.1, 1.6))
        self.worker.process.send_signal(signal.SIGCONT)

    def pause_in_commit(self):
        """The request arrives after others have taken over."""
        trap = self._caught(*COMMIT_STEPS)
        self.pause()
        trap.release()

    def scale_in_and_out(self):
        assert self.worker.stop(self._random.choice((signal.SIGTERM, signal.SIGINT))) == 0, self.worker.log
        time.sleep(self._random.uniform(0, 2))
        self.fill()

    def drop_connections(self):
        for _ in range(3):
            self._proxy.cut(self.name)
            time.sleep(self._random.uniform(0, 0.5))

    def drop_in_commit(self):
        """The sender tries again, while the first copy is lost or late."""
        trap = self._caught(*COMMIT_STEPS, cut=True)
        time.sleep(self._random.uniform(0, 1))
        trap.release(deliver=self._toss())

    def delay_connections(self):
        self._proxy.delays_s[self.name] = self._random.choice((0.05, 0.5, self._session_s))
        time.sleep(3)
        del self._proxy.delays_s[self.name]

    FAULTS = (
        *(kill, drop_in_commit, kill_in_commit, delay_connections, pause, kill_in_restore),
        *(drop_connections, pause_in_commit, scale_in_and_out),
    )


class Brokers:
    def __init__(self, cluster, pipeline, random):
        self._cluster, self._pipeline, self._random = cluster, pipeline, random

    def wait_until_ready(self):
        """Until every replica has caught up: the guarantee does not outlast the loss of all copies."""

        def in_sync():
            topics = self._pipeline.admin.list_topics(timeout=60).topics.values()
            return all(len(each.isrs) == 3 for topic in topics for each in topic.partitions.values()) or time.sleep(1)

        eventually(in_sync, 180)

    def kill_broker(self):
        broker = self._random.choice(self._cluster.brokers)
        broker.kill()
        time.sleep(self._random.uniform(0, 6))
        broker.start()

    def pause_broker(self):
        pid = self._random.choice(self._cluster.brokers).pid
        os.kill(pid, signal.SIGSTOP)
        time.sleep(self._random.uniform(2, 8))
        os.kill(pid, signal.SIGCONT)

    def restart_cluster(self):
        self._cluster.kill()
        self._cluster.start()

    FAULTS = (restart_cluster, kill_broker, pause_broker, kill_broker, kill_broker, pause_broker)
