import pytest

from regretd.local import java


def install_java(home, banner):
    program = home / "bin/java"
    program.parent.mkdir(parents=True)
    program.write_text(f"#!/bin/sh\necho '{banner}' >&2\n")
    program.chmod(0o755)


@pytest.mark.parametrize(
    ("in_home", "on_path", "chosen"),
    [
        ('openjdk version "17.0.15"', 'openjdk version "25" 2025-09-16', "home"),
        ('java version "1.8.0_402"', 'openjdk version "25" 2025-09-16', "path"),
        (None, 'openjdk version "21-ea"', "path"),
        (None, 'openjdk version "11.0.2"', "openjdk/lib/jvm"),
        (None, "Unable to locate a Java Runtime.", "openjdk/lib/jvm"),
        (None, None, "openjdk/lib/jvm"),
    ],
)
def test_the_first_java_that_is_recent_enough_is_chosen(tmp_path, monkeypatch, in_home, on_path, chosen):
    for place, banner in {"home": in_home, "path": on_path}.items():
        if banner:
            install_java(tmp_path / place, banner)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", str(tmp_path / "path/bin"))
    monkeypatch.setattr(java, "conda_prefix", lambda package, version: tmp_path / package)
    assert java.find_java() == tmp_path / chosen / "bin/java"
