"""Several Kafka nodes on loopback, each both broker and controller."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from regretd.local.broker import DEFAULT_VERSION, Broker
from regretd.local.ports import LOOPBACK, free_port


class Cluster:
    """A context manager. `brokers[i]` has node id i + 1, and can be stopped, killed and started on its own.

    `advertise(port) -> port` is called once for each node with its real client port, and returns the one that clients
    are sent to, such as a proxy's. `address` lists the advertised ports. The nodes always reach each other directly.
    """

    def __init__(self, root, nodes=3, version=DEFAULT_VERSION, properties=None, advertise=None):
        controllers = {node: f"{LOOPBACK}:{free_port()}" for node in range(1, nodes + 1)}
        replicas, in_sync = str(min(nodes, 3)), str(min(nodes, 2))
        shared = {
            "controller.quorum.voters": ",".join(f"{node}@{address}" for node, address in controllers.items()),
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,PEERS:PLAINTEXT,CONTROLLER:PLAINTEXT",
            "inter.broker.listener.name": "PEERS",
            "default.replication.factor": replicas,
            "offsets.topic.replication.factor": replicas,
            "transaction.state.log.replication.factor": replicas,
            "min.insync.replicas": in_sync,
            "transaction.state.log.min.isr": in_sync,
        }
        self.brokers, advertised = [], []
        for node, controller in controllers.items():
            port, peers = free_port(), f"PEERS://{LOOPBACK}:{free_port()}"
            advertised.append(f"{LOOPBACK}:{advertise(port) if advertise else port}")
            own = {
                "node.id": str(node),
                "listeners": f"PLAINTEXT://{LOOPBACK}:{port},{peers},CONTROLLER://{controller}",
                "advertised.listeners": f"PLAINTEXT://{advertised[-1]},{peers}",
            }
            self.brokers.append(Broker(root / f"node-{node}", port, version, shared | own | (properties or {})))
        self.address = ",".join(advertised)

    def start(self):
        """Boot all nodes together: none is ready before a majority is up."""
        with ExitStack() as on_failure, ThreadPoolExecutor(len(self.brokers)) as pool:
            on_failure.callback(self.kill)
            list(pool.map(Broker.start, self.brokers))
            on_failure.pop_all()

    def kill(self):
        for broker in self.brokers:
            broker.kill()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()  # An orderly stop would leave the last node waiting for a majority.
