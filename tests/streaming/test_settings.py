import pytest
from pydantic import ValidationError

from regretd.streaming.settings import Connection, Topics
from regretd.streaming.stream import Stream

FILE = __file__
LOGIN = {"sasl_mechanism": "PLAIN", "sasl_username": "u", "sasl_password": "hunter2"}


@pytest.mark.parametrize(
    ("settings", "protocol"),
    [
        ({}, "PLAINTEXT"),
        ({"tls_ca_file": FILE}, "SSL"),
        (LOGIN, "SASL_SSL"),
        (LOGIN | {"security_protocol": "SASL_PLAINTEXT"}, "SASL_PLAINTEXT"),
    ],
)
def test_a_password_travels_in_the_clear_only_on_request(settings, protocol):
    assert Connection(**settings).protocol == protocol


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"brokers": "host"}, "HOST:PORT"),
        ({"brokers": "host:9092,"}, "HOST:PORT"),
        ({"brokers": "host:65536"}, "HOST:PORT"),
        ({"brokers": "SASL_SSL://host:9092"}, "HOST:PORT"),
        ({"brokers": "u:hunter2@host:9092"}, "HOST:PORT"),
        ({"tls_ca_file": FILE, "security_protocol": "PLAINTEXT"}, "would ignore the TLS files"),
        ({"tls_key_file": FILE}, "needs --tls-cert-file"),
        ({"sasl_password": "hunter2"}, "needs --sasl-mechanism"),
        ({"sasl_username": "u"}, "needs --sasl-mechanism"),
        ({"security_protocol": "SASL_SSL"}, "needs --sasl-mechanism"),
        (LOGIN | {"security_protocol": "SSL"}, "needs --security-protocol"),
        (LOGIN | {"sasl_username": None}, "needs --sasl-username"),
        (LOGIN | {"sasl_password_file": FILE}, "both set"),
        ({"sasl_mechanism": "OAUTHBEARER"}, "needs --sasl-token-file"),
    ],
)
def test_settings_that_would_be_ignored_or_fail_later_are_refused(settings, complaint):
    with pytest.raises(ValidationError, match=complaint) as caught:
        Connection(**settings)
    assert "hunter2" not in str(caught.value)


def test_a_connection_does_not_show_its_secrets():
    connection = Connection(**LOGIN, tls_key_password="hunter2", client_property=["proxy_url=u:hunter2@proxy"])
    assert "hunter2" not in repr(connection) + connection.model_dump_json()


def test_topics_follow_the_name_unless_set():
    topics = Topics(name="eu", output_topic="out")
    assert [topics.of(stream) for stream in Stream] == ["eu-losses", "out", "eu-rejected", "eu-state", "eu-rerouted"]


def test_no_topic_serves_twice():
    with pytest.raises(ValidationError, match="one name"):
        Topics(name="eu", output_topic="eu-losses")
