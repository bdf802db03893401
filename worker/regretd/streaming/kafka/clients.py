"""Making kafka-python's clients, and putting its errors in our terms."""

import contextlib
import errno
import ssl
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.net.compat import KafkaNetClient
from kafka.net.sasl.oauth import AbstractTokenProvider
from kafka.net.selector import NetworkSelector
from pydantic import SecretStr

from regretd.errors import BadSettings, Interrupted, RegretdError
from regretd.streaming.kafka import internals
from regretd.streaming.kafka.link import Selector
from regretd.streaming.settings import Connection

_DEFAULTS = KafkaConsumer.DEFAULT_CONFIG | KafkaProducer.DEFAULT_CONFIG | KafkaAdminClient.DEFAULT_CONFIG
_CODECS = ("gzip", "snappy", "lz4", "zstd")
_TUNABLE = {
    "client_id": "regretd",
    "bootstrap_timeout_ms": 5000,
    "request_timeout_ms": 8000,
    "reconnect_backoff_max_ms": 1000,
    "metadata_max_age_ms": 5000,  # So that added partitions are noticed.
    "fetch_max_wait_ms": 100,
    "fetch_max_bytes": 2 * 2**20,
    "max_partition_fetch_bytes": 2**20,
    "max_request_size": 4 * 2**20,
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
_HAVE_FLAGS = ("bootstrap_servers", "security_protocol", "ssl_", "sasl_", "group_", "session_", "transaction")
_OURS = ("partition", "heartbeat_", "max_poll_", "max_block_", "retry_backoff_", "api_version", "key_", "value_")
_HOPELESS = {
    errors.AuthorizationError: "grant the ACLs that docs/security.md lists",
    errors.SaslAuthenticationFailedError: "check the SASL settings",
    errors.InconsistentGroupProtocolError: "another application uses this group; choose another --name",
    errors.InvalidSessionTimeoutError: "set --session-timeout-ms within what the brokers allow",
    errors.InvalidTransactionTimeoutError: "set --transaction-timeout-ms within what the brokers allow",
    errors.MessageSizeTooLargeError: "raise the topic's max.message.bytes, or lower --max-record-bytes",
    errors.RecordListTooLargeError: "raise the topic's segment.bytes, or lower --max-record-bytes",
    errors.PolicyViolationError: "create the topics yourself, as docs/operations.md says",
    errors.InvalidTopicError: "choose another topic name",
}
_SHORTAGES = (errno.ENOMEM, errno.ENOBUFS, errno.EMFILE, errno.ENFILE)
# Signs in the reason why a connection failed, the most telling first
_ADVICE = {
    "SaslAuthenticationFailed": "Check the user name and password, or the token",
    "UnsupportedSaslMechanism": "Check --sasl-mechanism",
    "is not valid for": "Use the name that the broker's certificate has",
    "certificate verify failed": "Check --tls-ca-file",
    "ALERT_": "Check --tls-cert-file, and that the broker trusts the client certificate",
    "should hold a password or token": "Check --sasl-token-file",
    "cannot be read": "Check --sasl-token-file",
    "ECONNREFUSED": "Check --brokers; `regretd broker` starts a local one",
    "DNS": "Check --brokers",
    "": "Check --brokers, and whether the broker expects TLS, a client certificate or SASL",
}
_last_read: WeakKeyDictionary[Connection, dict[str, Any]] = WeakKeyDictionary()


def connect(client: Any, connection: Connection, **options: Any) -> Any:
    """A bootstrapped admin client, consumer or producer."""
    config = _TUNABLE | _properties(connection) | _FIXED | _latest_security(connection) | options
    failures: list[Exception] = []

    def network(**own: Any) -> Any:
        net = NetworkSelector(**own | {"selector": Selector})  # An epoll would be shared with forked children.
        made = KafkaNetClient(net, internals.Manager(net, failures.append, **own))
        on_failure.callback(made.close)  # A client that cannot bootstrap would leave its thread behind.
        return made

    config["kafka_client"] = network
    with contextlib.ExitStack() as on_failure:
        try:
            connected = client(**{name: value for name, value in config.items() if name in client.DEFAULT_CONFIG})
        except errors.KafkaConfigurationError as error:
            raise BadSettings(f"kafka-python refuses a --client-property: {error}") from None
        except (ValueError, TypeError) as error:  # These may quote a secret.
            raise BadSettings(f"kafka-python refuses a --client-property ({type(error).__name__})") from None
        except (errors.KafkaError, OSError) as error:
            _raise_shortage(error)
            causes = [*(str(each).removeprefix("KafkaConnectionError: ") for each in failures), str(error)]
            cause, advice = next((cause, _ADVICE[sign]) for sign in _ADVICE for cause in causes if sign in cause)
            raise Interrupted(f"Cannot connect to Kafka at {connection.brokers}: {cause}. {advice}") from None
        on_failure.pop_all()
    return connected


@contextlib.contextmanager
def translated(doing: str) -> Iterator[None]:
    """Whatever kafka-python raises is Interrupted, unless trying again cannot help, or this machine has run short."""
    try:
        yield
    except RegretdError:
        raise
    except Exception as error:  # It raises KeyError and the like too, when a partition has no leader.
        _raise_shortage(error)
        text = f"{doing} failed: {str(error)[:300] if isinstance(error, errors.KafkaError) else repr(error)}"
        for kind, remedy in _HOPELESS.items():
            if any(isinstance(cause, kind) for cause in _causes(error)):
                raise RegretdError(f"{text}; {remedy}") from error
        raise Interrupted(text) from error


def _raise_shortage(error: BaseException) -> None:
    for cause in _causes(error):
        if isinstance(cause, MemoryError) or (isinstance(cause, OSError) and cause.errno in _SHORTAGES):
            raise cause from None


def _causes(error: BaseException) -> Iterator[BaseException]:
    """The error and those that it wraps."""
    yield error
    for inner in (*error.args, error.__cause__):
        if isinstance(inner, BaseException):
            yield from _causes(inner)


def tunables(connection: Connection) -> dict[str, Any]:
    return dict(_DEFAULTS | _TUNABLE | _properties(connection))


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
        if name not in _DEFAULTS:
            raise BadSettings(f"--client-property {name}: kafka-python has no such property")
        if name in _FIXED or name.startswith(_HAVE_FLAGS + _OURS):
            raise BadSettings(f"--client-property {name}: regretd sets this itself, or has a flag for it")
        properties[name] = _typed(name, value)
    return properties


def _typed(name: str, text: str) -> str | int:
    """The library checks few values, and a wrong one would fail much later, on another thread."""
    default = _DEFAULTS[name]
    value: str | int | None
    if name == "compression_type":
        value, wanted = text if text in _CODECS else None, "one of " + ", ".join(_CODECS)
    elif isinstance(default, bool):
        value, wanted = {"true": True, "false": False}.get(text.lower()), "true or false"
    elif isinstance(default, int | float) or name.endswith("_bytes"):
        value, wanted = int(text) if text.isdecimal() else None, "a whole number"
    else:
        value, wanted = text if isinstance(default, str | None) else None, "a Python object, so it cannot be set"
    if value is None:
        raise BadSettings(f"--client-property {name} takes {wanted}")
    return value


def _latest_security(connection: Connection) -> dict[str, Any]:
    """A password or a certificate that is being rewritten for a moment must not end a process that has read it."""
    try:
        _last_read[connection] = _security(connection)
    except BadSettings:
        if connection not in _last_read:
            raise
    return _last_read[connection]


def _security(connection: Connection) -> dict[str, Any]:
    config: dict[str, Any] = {"bootstrap_servers": connection.brokers.split(",")}
    config["security_protocol"] = connection.protocol
    if connection.protocol.endswith("SSL"):
        config["ssl_context"] = _tls(connection)
    if connection.sasl_mechanism:
        config["sasl_mechanism"] = connection.sasl_mechanism
        config["sasl_plain_username"] = connection.sasl_username
        config["sasl_plain_password"] = secret(connection.sasl_password, connection.sasl_password_file)
        config["sasl_oauth_token_provider"] = _TokenFile(connection.sasl_token_file, connection.sasl_extension)
    return config


def _tls(connection: Connection) -> ssl.SSLContext:
    advice = "--tls-ca-file should hold certificates in PEM"
    try:
        context = ssl.create_default_context(cafile=connection.tls_ca_file)
        if connection.tls_cert_file:
            advice = "--tls-cert-file and --tls-key-file should be a pair in PEM, with the key's password if it has one"
            password = secret(connection.tls_key_password, connection.tls_key_password_file)
            context.load_cert_chain(connection.tls_cert_file, connection.tls_key_file, password)
    except OSError as error:
        raise BadSettings(f"{advice}: {error.strerror}") from None
    context.check_hostname = connection.tls_check_hostname
    if connection.tls_ca_file:  # Private authorities often lack extensions that only Python insists on.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def secret(value: SecretStr | None, file: Path | None) -> str:
    if not file:
        return value.get_secret_value() if value else ""
    try:
        text = file.read_text("utf-8-sig").rstrip("\r\n")
    except OSError as error:
        raise BadSettings(f"{file} cannot be read: {error.strerror}") from None
    except UnicodeError:  # Its message would quote the secret.
        text = ""
    if not text:
        raise BadSettings(f"{file} should hold a password or token, in UTF-8")
    return text


class _TokenFile(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, file: Path | None, extensions: tuple[str, ...]) -> None:
        self._file, self._extensions = file, extensions

    def token(self) -> str:
        try:
            return secret(None, self._file)
        except BadSettings as error:  # It may be in the middle of being renewed, so the connection is tried again.
            raise errors.KafkaConnectionError(str(error)) from None

    def extensions(self) -> dict[str, str]:
        return dict(each.split("=", 1) for each in self._extensions)
