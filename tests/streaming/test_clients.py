import errno
import gc
import logging
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta

import psutil
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors

from regretd.errors import BadSettings, Interrupted, RegretdError
from regretd.streaming.kafka.clients import _tls, check, connect, translated
from regretd.streaming.settings import Connection


@pytest.fixture
def nobody():
    """An address that is ours, and refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def no_collector(monkeypatch):
    gc.disable()
    monkeypatch.delattr(gc, "collect")
    yield
    gc.enable()


@pytest.mark.parametrize("client", [KafkaAdminClient, KafkaConsumer, KafkaProducer])
def test_a_failed_connection_names_its_cause_and_leaves_nothing_behind(client, nobody, no_collector):
    threads, files = set(threading.enumerate()), psutil.Process().num_fds()
    for _ in range(4):
        with pytest.raises(Interrupted, match=f"Cannot connect to Kafka at {nobody}: .*ECONNREFUSED"):
            connect(client, Connection(brokers=nobody, client_property=["bootstrap_timeout_ms=300"]))
    assert set(threading.enumerate()) <= threads
    assert psutil.Process().num_fds() <= files


def test_connecting_hides_nothing_from_the_log(nobody, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("kafka"), "propagate", True)
    with pytest.raises(Interrupted):
        connect(KafkaConsumer, Connection(brokers=nobody, client_property=["bootstrap_timeout_ms=300"]))
    assert "kafka.net.manager" in {record.name for record in caplog.records}


def test_the_library_is_not_patched_for_others():
    program = """
import sys, kafka
def classes():
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("kafka.net")]
    return {each: dict(vars(each)) for module in modules for each in vars(module).values() if isinstance(each, type)}
before = classes()
from regretd import Client
assert before and before.items() <= classes().items()
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    ("assignment", "complaint"),
    [
        ("hunter2", "NAME=VALUE"),
        ("no_such=hunter2", "no such property"),
        ("isolation.level=hunter2", "regretd sets this itself"),
        ("retry_backoff_ms=5", "regretd sets this itself"),
        ("sasl_plain_password=hunter2", "has a flag"),
        ("request_timeout_ms=hunter2", "a whole number"),
        ("check_crcs=hunter2", "true or false"),
        ("compression_type=hunter2", "one of gzip"),
        ("selector=hunter2", "cannot be set"),
    ],
)
def test_a_bad_client_property_is_named_without_its_value(assignment, complaint):
    with pytest.raises(BadSettings, match=complaint) as caught:
        check(Connection(client_property=[assignment]))
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("setting", ["tls_ca_file", "tls_cert_file"])
def test_a_file_that_is_no_certificate_is_named(setting):
    with pytest.raises(BadSettings, match=setting.replace("_", "-")):
        check(Connection(**{setting: __file__}))


@pytest.mark.parametrize(("name", "trusted"), [("broker", True), ("other", False)])
def test_a_private_authority_needs_no_extensions_but_must_name_the_broker(tmp_path, name, trusted):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)

    def certificate(subject, extension):
        issuer, subject = (x509.Name.from_rfc4514_string(f"CN={each}") for each in ("authority", subject))
        builder = x509.CertificateBuilder(issuer, subject, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        return builder.add_extension(extension, False).sign(key, hashes.SHA256()).public_bytes(Encoding.PEM)

    (tmp_path / "ca.pem").write_bytes(certificate("authority", x509.BasicConstraints(True, None)))
    (tmp_path / "broker.pem").write_bytes(
        certificate(name, x509.SubjectAlternativeName([x509.DNSName(name)]))
        + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    )
    serving, up, down = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.MemoryBIO(), ssl.MemoryBIO()
    serving.load_cert_chain(tmp_path / "broker.pem")
    client = _tls(Connection(tls_ca_file=tmp_path / "ca.pem")).wrap_bio(down, up, server_hostname="broker")
    for side in (client, serving.wrap_bio(up, down, server_side=True)):
        with pytest.raises(ssl.SSLWantReadError):
            side.do_handshake()
    with nullcontext() if trusted else pytest.raises(ssl.SSLCertVerificationError, match="mismatch"):
        client.do_handshake()


@pytest.mark.parametrize("content", [b"hunter2\xff", b"\n"])
def test_a_password_file_must_hold_text(tmp_path, content):
    (tmp_path / "password").write_bytes(content)
    with pytest.raises(BadSettings, match="password") as caught:
        check(Connection(sasl_mechanism="PLAIN", sasl_username="u", sasl_password_file=tmp_path / "password"))
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("error", "outcome"),
    [
        (errors.NotLeaderForPartitionError(), Interrupted),
        (KeyError(0), Interrupted),
        (errors.TopicAuthorizationFailedError("t"), RegretdError),
        (errors.KafkaError(errors.GroupAuthorizationFailedError("g")), RegretdError),
        (errors.FencedInstanceIdError(), Interrupted),
        (errors.UnknownTopicOrPartitionError("InvalidTopic-losses"), Interrupted),
    ],
)
def test_only_what_may_pass_is_tried_again(error, outcome):
    with pytest.raises(RegretdError, match="Asking failed") as caught, translated("Asking"):
        raise error
    assert type(caught.value) is outcome


@pytest.mark.parametrize("shortage", [MemoryError(), OSError(errno.EMFILE, "Too many open files")])
@pytest.mark.parametrize("wrapped", [False, True])
def test_a_shortage_on_this_machine_is_not_tried_again(shortage, wrapped):
    with pytest.raises(type(shortage)), translated("Asking"):
        raise errors.KafkaConnectionError(shortage) if wrapped else shortage
