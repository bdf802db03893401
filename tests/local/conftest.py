import pytest


@pytest.fixture
def cache_folder(tmp_path, monkeypatch):
    """An empty cache in place of the user's."""
    monkeypatch.setattr("regretd.local.cache.user_cache_path", lambda name: tmp_path / name)
    return tmp_path / "regretd"
