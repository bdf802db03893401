"""A broker with a listener for each way of securing a connection."""

import base64
import json
import time

import trustme
from confluent_kafka import admin
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, load_pem_private_key

from regretd.local.broker import Broker
from regretd.local.ports import LOOPBACK, free_port

PASSWORDS = {"alice": "alice-secret", "bob": "bob-secret"}
SCRAM = {"SCRAM-SHA-256": admin.ScramMechanism.SCRAM_SHA_256, "SCRAM-SHA-512": admin.ScramMechanism.SCRAM_SHA_512}
LOGIN_MODULES = {
    "PLAIN": "plain.PlainLoginModule required " + " ".join(f'user_{u}="{p}"' for u, p in PASSWORDS.items()),
    "OAUTHBEARER": 'oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker"',
    **dict.fromkeys(SCRAM, "scram.ScramLoginModule required"),
}


class SecuredBroker(Broker):
    """Besides the plaintext `address`, it serves `tls_address`, `mutual_tls_address` and `sasl_address` (SASL_SSL).

    Its certificate, signed by `ca_file`, is valid for 127.0.0.1 only, so "localhost" is a mismatch.
    Anonymous clients (plaintext, or TLS alone) and alice may do anything; bob nothing, until `allow`ed.
    Both users have their `PASSWORDS` under PLAIN and SCRAM. `cert_file` and `key_file` identify alice.
    """

    def __init__(self, root, properties=None):
        self.ca_file, self.cert_file, self.key_file = root / "ca.pem", root / "alice.pem", root / "alice.key"
        self._write_certificates(root)
        self.tls_address, self.mutual_tls_address, self.sasl_address = (f"{LOOPBACK}:{free_port()}" for _ in range(3))
        port, controller = free_port(), f"{LOOPBACK}:{free_port()}"
        security = {
            "controller.quorum.voters": f"1@{controller}",
            "listeners": f"PLAINTEXT://{LOOPBACK}:{port},CONTROLLER://{controller},SSL://{self.tls_address},"
            f"MUTUAL://{self.mutual_tls_address},SASL_SSL://{self.sasl_address}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL,MUTUAL:SSL,"
            "SASL_SSL:SASL_SSL",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": "broker.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.ca_file.name,
            "listener.name.mutual.ssl.client.auth": "required",
            "ssl.principal.mapping.rules": "RULE:^.*CN=([^,]*).*$/$1/",
            "sasl.enabled.mechanisms": ",".join(LOGIN_MODULES),
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS;User:alice",
        }
        for mechanism, module in LOGIN_MODULES.items():
            setting = f"listener.name.sasl_ssl.{mechanism.lower()}.sasl.jaas.config"
            security[setting] = f"org.apache.kafka.common.security.{module};"
        super().__init__(root, port, properties=security | (properties or {}))

    def start(self):
        super().start()
        client = self._admin()
        for mechanism in SCRAM.values():  # One request may change a user only once.
            info = admin.ScramCredentialInfo(mechanism, 4096)
            users = [admin.UserScramCredentialUpsertion(u, info, p.encode()) for u, p in PASSWORDS.items()]
            for done in client.alter_user_scram_credentials(users).values():
                done.result()

        def installed():
            users = client.describe_user_scram_credentials().result().values()
            return sum(len(user.scram_credential_infos) for user in users) == len(PASSWORDS) * len(SCRAM)

        _wait_until(installed)

    def allow(self, user, operation, resource, name, pattern="LITERAL"):
        """Add an ACL, in Kafka's words: `allow("bob", "READ", "TOPIC", "eu-", "PREFIXED")`."""
        client = self._admin()
        acl = resource, name, pattern, f"User:{user}", "*", operation, "ALLOW"
        for done in client.create_acls([admin.AclBinding(*acl)]).values():
            done.result()
        _wait_until(lambda: client.describe_acls(admin.AclBindingFilter(*acl)).result())

    def _admin(self):
        return admin.AdminClient({"bootstrap.servers": self.address})

    def _write_certificates(self, root):
        root.mkdir(parents=True, exist_ok=True)
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.ca_file)
        alice = authority.issue_cert("alice@example.org", common_name="alice")
        alice.cert_chain_pems[0].write_to_path(self.cert_file)
        alice.private_key_pem.write_to_path(self.key_file)
        broker = authority.issue_cert(LOOPBACK)
        (root / "broker.pem").write_bytes(_pkcs8(broker.private_key_pem) + broker.cert_chain_pems[0].bytes())


def unsecured_token(user, lifetime_s=3600):
    """A JWT without a signature, which the OAUTHBEARER listener accepts."""
    now = int(time.time())
    parts = {"alg": "none"}, {"sub": user, "iat": now, "exp": now + lifetime_s}
    return "".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts)


def _pkcs8(key):
    """The only form of private key that Kafka reads."""
    private = load_pem_private_key(key.bytes(), password=None)
    return private.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())


def _wait_until(applied):
    """The broker applies a change a moment after the controller has confirmed it."""
    deadline = time.monotonic() + 30
    while not applied():
        assert time.monotonic() < deadline, "the broker did not apply the change"
        time.sleep(0.02)
