"""Programs from conda-forge, for machines that lack them. Needs neither conda nor root."""

import asyncio
from pathlib import Path
from tempfile import TemporaryDirectory

from rattler import Gateway, VirtualPackage, install, solve
from rattler.install import InstallerReporter
from rich.progress import Progress

from regretd.local.cache import cached, progress_bar


def conda_prefix(package: str, version: str) -> Path:
    """The folder that holds the newest `version`.* of the package, with all that it depends on."""
    return cached(f"{package}-{version}", lambda prefix: asyncio.run(_install(f"{package} {version}.*", prefix)))


async def _install(spec: str, prefix: Path) -> None:
    with TemporaryDirectory(dir=prefix) as scratch, progress_bar() as progress:
        title = f"Downloading {spec.removesuffix('.*')}"
        downloads = _Downloads(progress, title)  # type: ignore[abstract]  # Its other hooks may stay empty.
        gateway = Gateway(cache_dir=Path(scratch, "index"))
        packages = await solve(["conda-forge"], [spec], gateway, virtual_packages=VirtualPackage.detect())
        progress.update(downloads.task, total=sum(package.size or 0 for package in packages))
        await install(packages, prefix, cache_dir=Path(scratch, "packages"), show_progress=False, reporter=downloads)


class _Downloads(InstallerReporter):
    """Adds up the bytes of parallel downloads in one bar."""

    def __init__(self, progress: Progress, title: str) -> None:
        self.task = progress.add_task(title, total=None)
        self._progress = progress
        self._received: dict[int, int] = {}

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        return operation

    def on_download_start(self, cache_entry: int) -> int:
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self._received[download_idx] = progress
        self._progress.update(self.task, completed=sum(self._received.values()))
