from functools import partial
from hashlib import sha256

import pytest
from jgo.maven import MavenContext

from regretd.errors import BadSettings, RegretdError
from regretd.local import jars


@pytest.fixture
def published_jar(tmp_path, monkeypatch, cache_folder):
    """Kafka 0.1 is one jar, in a Maven repository on disk."""
    jar = tmp_path / "repository/org/example/core/0.1/core-0.1.jar"
    jar.parent.mkdir(parents=True)
    (tmp_path / "kafka-0.1.txt").write_text(f"{sha256(b'genuine').hexdigest()}  org.example:core:0.1\n")
    monkeypatch.setattr(jars, "PINS", tmp_path)
    on_disk = partial(MavenContext, local_repos=[tmp_path / "repository"], remote_repos={})
    monkeypatch.setattr(jars, "MavenContext", on_disk)
    return jar


def test_a_jar_is_kept_only_if_it_has_the_pinned_digest(published_jar, cache_folder):
    published_jar.write_bytes(b"altered")
    with pytest.raises(RegretdError, match=r"core-0\.1\.jar does not have the pinned SHA-256"):
        jars.kafka_jars("0.1")
    assert not list(cache_folder.rglob("*.jar"))

    published_jar.write_bytes(b"genuine")
    assert (jars.kafka_jars("0.1") / "core-0.1.jar").read_bytes() == b"genuine"


def test_an_unknown_version_lists_the_known_ones():
    with pytest.raises(BadSettings, match=r"Choose one of: 3\.9\.1, 4\.2\.1"):
        jars.kafka_jars("2.0.0")
