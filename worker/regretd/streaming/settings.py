"""How to reach Kafka, which topics to use, and how a worker behaves."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, FilePath, SecretStr, model_validator

from regretd.streaming.stream import Stream

_CONFIG = ConfigDict(frozen=True, extra="forbid", defer_build=True, hide_input_in_errors=True)

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]+$", max_length=200)]


def _addresses(brokers: str) -> str:
    addresses = [address.strip() for address in brokers.split(",")]
    for address in addresses:
        host, _, port = address.rpartition(":")
        if not host or "/" in host or "@" in host or not port.isdecimal() or not 0 < int(port) < 2**16:
            raise ValueError("it should be HOST:PORT, or several with commas between")
    return ",".join(addresses)


class Connection(BaseModel):
    """The cluster, and how to be let in."""

    model_config = _CONFIG

    brokers: Annotated[str, AfterValidator(_addresses)] = Field(
        "localhost:9092", description="Bootstrap brokers, as HOST:PORT with commas between."
    )
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] | None = Field(
        None, description="By default SASL_SSL with a SASL mechanism, SSL with a TLS file, and otherwise PLAINTEXT."
    )
    tls_ca_file: FilePath | None = Field(None, description="The authorities to trust, in place of the system's.")
    tls_cert_file: FilePath | None = Field(None, description="The client's certificate, for mutual TLS.")
    tls_key_file: FilePath | None = Field(None, description="Its private key, unless the same file holds it.")
    tls_key_password: SecretStr | None = Field(None, description="The private key's password.")
    tls_key_password_file: FilePath | None = Field(None, description="A file that holds that password.")
    tls_check_hostname: bool = Field(True, description="Check that a broker's certificate names its host.")
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] | None = Field(
        None, description="How to authenticate."
    )
    sasl_username: str | None = Field(None, description="For PLAIN and SCRAM.")
    sasl_password: SecretStr | None = Field(None, description="For PLAIN and SCRAM. Prefer the variable or the file.")
    sasl_password_file: FilePath | None = Field(None, description="A file that holds the password.")
    sasl_token_file: FilePath | None = Field(None, description="For OAUTHBEARER: a token, read at each connection.")
    sasl_extension: tuple[Annotated[str, Field(pattern=r"^[A-Za-z]+=[ -~]+$")], ...] = Field(
        (), description="For OAUTHBEARER: NAME=VALUE to send with the token, such as logicalCluster=lkc-1. Repeatable."
    )
    client_property: tuple[SecretStr, ...] = Field(
        (), description="NAME=VALUE for kafka-python's clients, such as compression_type=lz4. Repeatable."
    )

    @property
    def protocol(self) -> str:
        implied = "SASL_SSL" if self.sasl_mechanism else "SSL" if self._has_tls_files else "PLAINTEXT"
        return self.security_protocol or implied

    @property
    def _has_tls_files(self) -> bool:
        return bool(self.tls_ca_file or self.tls_cert_file)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        password = self.sasl_password or self.sasl_password_file
        if self._has_tls_files and not self.protocol.endswith("SSL"):
            raise ValueError(f"--security-protocol {self.protocol} would ignore the TLS files; use SSL or SASL_SSL")
        for name in ("sasl_password", "tls_key_password"):
            if getattr(self, name) and getattr(self, f"{name}_file"):
                raise ValueError(f"--{name.replace('_', '-')} and its file are both set; give one")
        if self.tls_key_file and not self.tls_cert_file:
            raise ValueError("--tls-key-file needs --tls-cert-file")
        if self.sasl_mechanism and not self.protocol.startswith("SASL"):
            raise ValueError("--sasl-mechanism needs --security-protocol SASL_SSL or SASL_PLAINTEXT")
        credentials = self.sasl_username or password or self.sasl_token_file
        if not self.sasl_mechanism and (self.protocol.startswith("SASL") or credentials):
            raise ValueError("SASL needs --sasl-mechanism")
        if self.sasl_mechanism == "OAUTHBEARER" and not self.sasl_token_file:
            raise ValueError("OAUTHBEARER needs --sasl-token-file")
        if self.sasl_extension and self.sasl_mechanism != "OAUTHBEARER":
            raise ValueError("--sasl-extension is for --sasl-mechanism OAUTHBEARER")
        if self.sasl_mechanism not in (None, "OAUTHBEARER") and not (self.sasl_username and password):
            raise ValueError(f"{self.sasl_mechanism} needs --sasl-username, and --sasl-password or its file")
        return self


class Topics(BaseModel):
    """The consumer group and its topics."""

    model_config = _CONFIG

    name: Name = Field("regretd", description="The consumer group, and the start of each topic's name.")
    input_topic: Name | None = Field(None, description="In place of NAME-losses.")
    output_topic: Name | None = Field(None, description="In place of NAME-decisions.")
    rejected_topic: Name | None = Field(None, description="In place of NAME-rejected.")
    state_topic: Name | None = Field(None, description="In place of NAME-state.")
    rerouted_topic: Name | None = Field(None, description="In place of NAME-rerouted.")
    partitions: int = Field(6, ge=1, le=10_000, description="Partitions of the input topic, if it must be created.")

    def of(self, stream: Stream) -> str:
        return getattr(self, f"{stream.name.lower()}_topic") or f"{self.name}-{stream.value}"

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len({self.of(stream) for stream in Stream}) < len(Stream):
            raise ValueError("two of the five topics have one name; give each its own")
        return self


class WorkerSettings(BaseModel):
    """A worker's place in the group, and its transactions."""

    model_config = _CONFIG

    instance_id: Name | None = Field(
        None, description="A name unique to this worker, which lets it restart without a rebalance."
    )
    commit_interval_ms: int = Field(
        100, ge=1, le=5000, description="How long a transaction may grow under backlog. An idle worker commits at once."
    )
    session_timeout_ms: int = Field(6000, ge=1000, description="How long a silent worker keeps its partitions.")
    transaction_timeout_ms: int = Field(10_000, ge=1000, description="How long a commit may take.")
