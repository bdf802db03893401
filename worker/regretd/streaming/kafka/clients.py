"""Making kafka-python's clients, and putting its errors in our terms."""

import contextlib
import logging
import ssl
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.net.sasl.oauth import AbstractTokenProvider
from pydantic import SecretStr

from regretd.errors import BadSettings, Interrupted, RegretdError
from regretd.streaming.settings import Connection

_CLIENTS = (KafkaAdminClient, KafkaConsumer, KafkaProducer)
_TUNABLE = {
    "client_id": "regretd",
    "bootstrap_timeout_ms": 5000,
    "request_timeout_ms": 8000,
    "reconnect_backoff_max_ms": 1000,
    "metadata_max_age_ms": 5000,  # So that added partitions are noticed.
    "fetch_max_wait_ms": 100,
    "fetch_max_bytes": 8 * 2**20,
    "max_partition_fetch_bytes": 4 * 2**20,
    "max_request_size": 8 * 2**20,
}
_FIXED = {
    "allow_auto_create_topics": False,
    "metrics_enabled": False,
    "isolation_level": "read_committed",
    "enable_auto_commit": False,
    "auto_offset_reset": "none",
    "enable_idempotence": True,
    "acks": -1,
    "linger_ms": 0,
    "receive_message_max_bytes": 2**29,
}
_OURS = ("bootstrap_servers", "security_protocol", "group_", "transaction", "ssl_", "sasl_", "session_", "partition")
_HOPELESS = {
    errors.AuthorizationError: "grant the ACLs that docs/security.md lists",
    errors.SaslAuthenticationFailedError: "check the SASL settings",
    errors.FencedInstanceIdError: "another worker has this --instance-id; give each its own",
    errors.InconsistentGroupProtocolError: "another application uses this group; choose another --name",
    errors.InvalidSessionTimeoutError: "set --session-timeout-ms within what the brokers allow",
    errors.MessageSizeTooLargeError: "raise the topic's max.message.bytes, or lower --max-record-bytes",
    errors.RecordListTooLargeError: "raise the topic's segment.bytes, or lower --max-record-bytes",
    errors.PolicyViolationError: "create the topics yourself, or lower --max-record-bytes",
    errors.InvalidTopicError: "choose another topic name",
}


def connect(client: Any, connection: Connection, **options: Any) -> Any:
    """A bootstrapped admin client, consumer or producer."""
    config = _TUNABLE | _properties(connection) | _FIXED | _security(connection) | options
    with _complaints() as complaints:
        try:
            return client(**{name: value for name, value in config.items() if name in client.DEFAULT_CONFIG})
        except (errors.KafkaConfigurationError, ValueError, TypeError) as error:
            raise BadSettings(f"kafka-python refuses a --client-property ({type(error).__name__})") from None
        except (errors.KafkaError, OSError) as error:
            cause = complaints[-1] if complaints else str(error)
            advice = "Check --brokers and the TLS and SASL settings; `regretd broker` starts a local one"
            raise Interrupted(f"Cannot connect to Kafka at {connection.brokers}: {cause}. {advice}") from None


@contextlib.contextmanager
def translated(doing: str) -> Iterator[None]:
    """Whatever kafka-python raises is Interrupted, unless trying again cannot help."""
    try:
        yield
    except RegretdError:
        raise
    except Exception as error:  # It raises KeyError and the like too, when a partition has no leader.
        text = f"{doing} failed: {str(error)[:300] if isinstance(error, errors.KafkaError) else repr(error)}"
        for kind, remedy in _HOPELESS.items():
            if isinstance(error, kind) or kind.__name__ in text:
                raise RegretdError(f"{text}; {remedy}") from error
        raise Interrupted(text) from error


def check(connection: Connection) -> None:
    """Raise BadSettings now, rather than at the first connection."""
    _properties(connection)
    _security(connection)


def _properties(connection: Connection) -> dict[str, Any]:
    properties = {}
    for assignment in connection.client_property:
        name, equals, value = assignment.get_secret_value().partition("=")
        name = name.strip().replace(".", "_")
        if not equals:
            raise BadSettings("--client-property takes NAME=VALUE")
        if not any(name in client.DEFAULT_CONFIG for client in _CLIENTS):
            raise BadSettings(f"--client-property {name}: kafka-python has no such property")
        if name in _FIXED or name.startswith(_OURS) or name.endswith("serializer"):
            raise BadSettings(f"--client-property {name}: regretd sets this itself, or has a flag for it")
        properties[name] = value
        with contextlib.suppress(ValueError):
            properties[name] = orjson.loads(value)
    return properties


def _security(connection: Connection) -> dict[str, Any]:
    config: dict[str, Any] = {"bootstrap_servers": connection.brokers.split(",")}
    config["security_protocol"] = connection.protocol
    try:
        if connection.protocol.endswith("SSL"):
            config["ssl_context"] = context = ssl.create_default_context(cafile=connection.tls_ca_file)
            context.check_hostname = connection.tls_check_hostname
            if connection.tls_cert_file:
                password = _secret(connection.tls_key_password, connection.tls_key_password_file)
                context.load_cert_chain(connection.tls_cert_file, connection.tls_key_file, password)
        if connection.sasl_mechanism:
            config["sasl_mechanism"] = connection.sasl_mechanism
            config["sasl_plain_username"] = connection.sasl_username
            config["sasl_plain_password"] = _secret(connection.sasl_password, connection.sasl_password_file)
            config["sasl_oauth_token_provider"] = _TokenFile(connection.sasl_token_file)
    except (OSError, UnicodeError) as error:
        cause = error if isinstance(error, OSError) else "it is not UTF-8"
        raise BadSettings(f"A TLS or password file cannot be used: {cause}") from None
    return config


def _secret(value: SecretStr | None, file: Path | None) -> str:
    return value.get_secret_value() if value else file.read_text("utf-8-sig").rstrip("\r\n") if file else ""


class _TokenFile(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, file: Path | None) -> None:
        self._file = file

    def token(self) -> str:
        return _secret(None, self._file)


@contextlib.contextmanager
def _complaints() -> Iterator[list[str]]:
    """A failed bootstrap raises only a time-out. Its cause, such as a wrong password, goes to the library's log."""
    complaints: list[str] = []

    def note(record: logging.LogRecord) -> bool:
        causes = [cause for cause in record.args or () if isinstance(cause, BaseException)]
        if causes and "Bootstrap failed" not in record.msg:
            complaints.append(str(causes[0]).removeprefix("KafkaConnectionError: "))
        return False

    logger = logging.getLogger("kafka.net.manager")
    logger.addFilter(note)
    try:
        yield complaints
    finally:
        logger.removeFilter(note)
