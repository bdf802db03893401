"""TLS, SASL and ACLs, on a broker that demands them."""

import re
import time
from pathlib import Path

import pytest
import trustme
from confluent_kafka.admin import AclBinding, AclBindingFilter
from cryptography.hazmat.primitives import serialization
from kafka.net.sasl.oauth import SaslMechanismOAuth

from regretd import Client
from regretd.errors import BadSettings, Interrupted, RegretdError
from tests.support.inline import QuickPipeline, command, failure, step_until, stepped_worker, work
from tests.support.pipeline import eventually
from tests.support.secured import PASSWORDS, SecuredBroker, unsecured_token

ROUND = {"losses": [0, 1]}
IMPATIENT = {"client_property": ("bootstrap_timeout_ms=2000",)}


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    with SecuredBroker(tmp_path_factory.mktemp("secured")) as running:
        yield running
        running.kill()


@pytest.fixture
def pipeline(secured, tmp_path):
    with QuickPipeline(secured.address, tmp_path) as fresh:
        yield fresh


@pytest.fixture
def written(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.fixture
def ways_in(secured, written):
    key = serialization.load_pem_private_key(secured.key_file.read_bytes(), None)
    encryption = serialization.BestAvailableEncryption(b"key-secret")
    locked = written(
        "key", key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption)
    )
    tls = {"brokers": secured.tls_address, "tls_ca_file": secured.ca_file}
    mutual = tls | {"brokers": secured.mutual_tls_address, "tls_cert_file": secured.cert_file, "tls_key_file": locked}
    sasl = tls | {"brokers": secured.sasl_address}
    alice = sasl | {"sasl_username": "alice", "sasl_password_file": written("password", PASSWORDS["alice"] + "\n")}
    token = written("token", unsecured_token("alice") + "\n")
    return {
        "TLS": tls,
        "mutual TLS": mutual | {"tls_key_password_file": written("key-password", "key-secret\n")},
        "OAUTHBEARER": sasl | {"sasl_mechanism": "OAUTHBEARER", "sasl_token_file": token},
        **{name: alice | {"sasl_mechanism": name} for name in ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")},
    }


def as_flags(settings):
    return [f"--{name.replace('_', '-')}={value}" for name, value in settings.items() if value is not None]


@pytest.mark.parametrize("way", ["TLS", "mutual TLS", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"])
def test_events_flow(pipeline, ways_in, way):
    command(pipeline, "send", "-", "--key=k", "--partitions=1", *as_flags(ways_in[way]), input='{"losses": [0, 1]}\n')
    work(pipeline, 1, **ways_in[way])
    assert '"round":2' in command(pipeline, "tail", "--no-follow", *as_flags(ways_in[way]))


def test_no_commit_fails_because_a_login_ends(tmp_path):
    (root := tmp_path / "brief").mkdir()
    with (
        SecuredBroker(root, {"connections.max.reauth.ms": "2000"}) as brief,
        QuickPipeline(brief.address, tmp_path) as pipeline,
    ):
        login = {"sasl_mechanism": "PLAIN", "sasl_username": "alice", "sasl_password": PASSWORDS["alice"]}
        with stepped_worker(pipeline, brokers=brief.sasl_address, tls_ca_file=brief.ca_file, **login) as worker:
            step_until(worker, lambda: worker.ready)
            sent, until_s = 0, time.monotonic() + 5
            while time.monotonic() < until_s:
                pipeline.send([("a", ROUND)])
                sent += 1
                step_until(worker, lambda sent=sent: worker.totals.events.total() == sent)
            assert not worker.totals.aborted
        brief.kill()


def test_host_names_are_checked_unless_that_is_turned_off(pipeline, secured, ways_in):
    misnamed = ways_in["TLS"] | {"brokers": secured.tls_address.replace("127.0.0.1", "localhost")}
    assert "not valid for 'localhost'" in str(failure(pipeline, **misnamed, **IMPATIENT))
    work(pipeline, 0, **misnamed, tls_check_hostname=False, partitions=1)


@pytest.mark.parametrize(
    ("way", "wrong", "cause"),
    [
        ("TLS", {"tls_ca_file": None, "security_protocol": "SSL"}, "certificate verify failed"),
        ("TLS", {"tls_ca_file": None}, "whether the broker expects TLS"),
        ("mutual TLS", {"tls_cert_file": None, "tls_key_file": None}, "client certificate"),
        ("PLAIN", {"sasl_password_file": None, "sasl_password": "wrong-secret"}, "Invalid username or password"),
        ("SCRAM-SHA-512", {"sasl_password_file": None, "sasl_password": "wrong-secret"}, "invalid credentials"),
    ],
)
def test_a_refused_connection_names_its_cause(pipeline, ways_in, way, wrong, cause):
    message = str(failure(pipeline, **ways_in[way] | wrong, **IMPATIENT))
    assert cause in message
    assert "secret" not in message


def test_a_certificate_from_another_authority(pipeline, ways_in, written):
    stranger = written("stranger", trustme.CA().issue_cert("alice").private_key_and_cert_chain_pem.bytes())
    settings = ways_in["mutual TLS"] | {"tls_cert_file": stranger, "tls_key_file": None}
    assert "client certificate" in str(failure(pipeline, **settings, **IMPATIENT))


def test_a_wrong_key_password(pipeline, ways_in):
    error = failure(pipeline, **ways_in["mutual TLS"] | {"tls_key_password_file": None})
    assert isinstance(error, BadSettings)
    assert "the key's password" in str(error)


@pytest.mark.parametrize(("way", "file"), [("OAUTHBEARER", "token"), ("PLAIN", "password")])
def test_a_file_that_is_empty_while_it_is_renewed_ends_nothing(pipeline, ways_in, tmp_path, way, file):
    with stepped_worker(pipeline, partitions=1, **ways_in[way], **IMPATIENT) as worker:
        step_until(worker, lambda: worker.ready)
        content = (tmp_path / file).read_text()
        (tmp_path / file).write_text("")
        worker._log._admin.close()  # As after any failure, so that both must connect again
        worker._log._drop_writer()
        pipeline.send([("a", ROUND)])
        eventually(lambda: not worker.step() or worker.totals.events)
        (tmp_path / file).write_text(content)
        step_until(worker, lambda: worker.totals.events)


def test_a_token_file_that_is_empty_at_the_start_is_worth_a_restart(pipeline, ways_in, written):
    written("token", "")
    error = failure(pipeline, **ways_in["OAUTHBEARER"], **IMPATIENT)
    assert not isinstance(error, BadSettings)
    assert "should hold a password or token" in str(error)


def test_extensions_go_with_the_token(pipeline, ways_in, monkeypatch):
    sent, auth_bytes = [], SaslMechanismOAuth.auth_bytes
    monkeypatch.setattr(SaslMechanismOAuth, "auth_bytes", lambda self: sent.append(auth_bytes(self)) or sent[-1])
    work(pipeline, 0, partitions=1, **ways_in["OAUTHBEARER"], sasl_extension=("logicalCluster=lkc-1", "pool=a=b"))
    assert {message.split(b"\1", 2)[2] for message in sent} == {b"logicalCluster=lkc-1\1pool=a=b\1\1"}


def test_an_expired_token(pipeline, ways_in, written):
    token = unsecured_token("alice", lifetime_s=-600)
    written("token", token)
    message = str(failure(pipeline, **ways_in["OAUTHBEARER"], **IMPATIENT))
    assert "invalid_token" in message
    assert token.split(".")[1] not in message


def test_a_worker_shows_no_secret_whether_it_is_let_in_or_not(pipeline, ways_in, written):
    flags = as_flags(ways_in["SCRAM-SHA-512"])
    admitted = pipeline.start(*flags, "--partitions=1")
    written("password", "wrong-secret")
    refused = pipeline.launch(*flags)
    assert refused.wait_for_exit() == 1
    [line] = refused.log.splitlines()
    assert "invalid credentials" in line
    assert "-secret" not in line + admitted.log + admitted.get("/metrics")[1]


def documented_acls(role):
    """From the table of docs/security.md, as (operation, resource type, name, pattern)."""
    page = (Path(__file__).parents[2] / "docs/security.md").read_text()
    rows = re.findall(rf"^\| {re.escape(role)} \| (\w+) \| (.+?) \| (.+?) \|", page, re.MULTILINE)
    assert rows, role
    return [
        (re.sub(r"(?<=.)([A-Z])", r"_\1", operation).upper(), kind.upper().replace("ALID", "AL_ID"), name)
        for kind, names, operations in rows
        for name in re.findall(r"`(.+?)`", names)
        for operation in operations.split(", ")
    ]


class Bob:
    """A user who may do just what he has been granted, on one pipeline."""

    def __init__(self, secured, pipeline):
        self._pipeline = pipeline
        self._own = AclBindingFilter("ANY", None, "ANY", "User:bob", None, "ANY", "ANY")
        login = {"sasl_mechanism": "PLAIN", "sasl_username": "bob", "sasl_password": PASSWORDS["bob"]}
        self.settings = {"brokers": secured.sasl_address, "tls_ca_file": secured.ca_file, **login}

    def may_only(self, *roles, without=None):
        admin, acls = self._pipeline.admin, {acl for role in roles for acl in documented_acls(role)} - {without}
        admin.delete_acls([self._own])[self._own].result()
        bindings = set()
        for operation, kind, name in acls:
            name, pattern = name.replace("NAME", self._pipeline.name), "PREFIXED" if "*" in name else "LITERAL"
            bindings.add(AclBinding(kind, name.rstrip("*"), pattern, "User:bob", "*", operation, "ALLOW"))
        for created in admin.create_acls(list(bindings)).values():
            created.result()
        eventually(lambda: set(admin.describe_acls(self._own).result()) == bindings)

    def command(self, name, *flags, **options):
        return command(self._pipeline, name, *flags, *as_flags(self.settings), **options)

    def work_through_everything(self, **flags):
        """A decision, a rejection and a rerouted event, which the worker then trims."""
        self._pipeline.send([("a", ROUND), ("b", b"broken"), *[(None, ROUND | {"key": f"k{n}"}) for n in range(20)]])
        with stepped_worker(self._pipeline, **self.settings, **flags) as worker:
            step_until(worker, lambda: worker.totals.events.total() >= 21 and worker.totals.rerouted)
            worker.step()


@pytest.fixture
def bob(secured, pipeline, monkeypatch):
    monkeypatch.setattr("regretd.streaming.worker._TEND_EVERY_S", 0)
    return Bob(secured, pipeline)


def test_the_documented_acls_suffice(pipeline, bob):
    pipeline.create_topic("losses", 2)
    bob.may_only("Worker", "Creating topics")
    work(pipeline, 0, **bob.settings)
    bob.may_only("Worker")
    bob.work_through_everything()

    bob.may_only("Sender")
    bob.command("send", "-", "--key=a", input='{"losses": [0, 1]}\n')
    bob.may_only("Reader")
    assert bob.command("tail", "--no-follow").count("\n") == 21
    assert "malformed" in bob.command("tail", "--no-follow", "--rejected")
    bob.may_only("`inspect`, `export`")
    assert "21 learners" in bob.command("inspect")
    assert "restore" in bob.command("export", "a")

    pipeline.send([("a", b"rubbish")], "state")
    bob.may_only("`reset`")
    assert "Done" in bob.command("reset", "--yes")
    bob.may_only("`reset`", "`reset --start-over`")
    assert "Done" in bob.command("reset", "--start-over", "--yes")


def test_a_client_needs_just_the_documented_acls(pipeline, bob, caplog):
    pipeline.create_topic("losses", 1)
    pipeline.send([("k", {"losses": {"a": 1, "b": 0}})])
    work(pipeline, 1)

    def client_without(acl):
        bob.may_only("Client", without=acl)
        caplog.clear()
        return Client(name=pipeline.name, **bob.settings)

    with client_without(None) as client:
        assert client.wait_until_current(60)
        assert client.decision("k")["round"] == 2
        client.send("k", {"losses": [0, 1, 2]})
        work(pipeline, 1)
        eventually(lambda: client.rejected == 1)
    assert (client.unsent, "docs/security.md" in caplog.text) == (0, False)

    for acl in documented_acls("Client"):
        with client_without(acl) as client:
            client.choose("k", ["a", "b"]).report(1)
            eventually(lambda: "docs/security.md" in caplog.text)
            if acl[2] == "NAME-rejected":
                assert client.wait_until_current(60)
        assert client.unsent == (acl[2] == "NAME-losses")


def test_a_worker_names_whichever_acl_it_lacks(pipeline, bob, monkeypatch):
    work(pipeline, 0, partitions=2)
    monkeypatch.setattr("regretd.streaming.kafka.admin._SPREAD_TO_BROKERS_S", 0)
    for acl in documented_acls("Worker"):
        bob.may_only("Worker", without=acl)
        with pytest.raises(RegretdError, match=r"docs/security\.md") as caught:
            bob.work_through_everything(instance_id="bob")  # So that it aborts what the last one left open
        assert not isinstance(caught.value, Interrupted)


@pytest.mark.parametrize(
    ("role", "operation", "kind", "name", "arguments"),
    [
        ("Sender", "WRITE", "TOPIC", "NAME-losses", ["send", "-", "--key=a"]),
        ("Reader", "READ", "TOPIC", "NAME-decisions", ["tail"]),
        ("`inspect`, `export`", "READ", "TOPIC", "NAME-state", ["export"]),
        ("`reset --start-over`", "DELETE", "TOPIC", "NAME-state", ["reset", "--start-over", "--yes"]),
        ("`reset --start-over`", "DELETE", "GROUP", "NAME", ["reset", "--start-over", "--yes"]),
    ],
)
def test_so_does_a_command(pipeline, bob, role, operation, kind, name, arguments):
    work(pipeline, 0, partitions=1)
    bob.may_only("`reset`", role, without=(operation, kind, name))  # With these it may describe everything.
    with pytest.raises(RegretdError, match=r"AuthorizationFailed.*docs/security\.md"):
        bob.command(*arguments, input='{"losses": [0, 1]}\n')


def test_a_worker_that_may_not_create_its_topics(pipeline, bob):
    bob.may_only("Worker")
    assert re.search(r"Creating the topics failed.*docs/security\.md", str(failure(pipeline, **bob.settings)))
