"""A Java that can run Kafka."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from regretd.local.conda import conda_prefix

OLDEST_VERSION = 17
DOWNLOADED_VERSION = "25"


def find_java() -> Path:
    """The `java` of JAVA_HOME, else of PATH, if recent enough; else one from conda-forge."""
    home = os.environ.get("JAVA_HOME")
    for candidate in [f"{home}/bin/java", "java"] if home else ["java"]:
        java = shutil.which(candidate)
        if java and _major_version(java) >= OLDEST_VERSION:
            return Path(java).absolute()
    return conda_prefix("openjdk", DOWNLOADED_VERSION) / "lib/jvm/bin/java"


def _major_version(java: str) -> int:
    """0 for a program that names none, such as the placeholder on macOS."""
    banner = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    version = re.search(r'version "(\d+)', banner)
    return int(version[1]) if version else 0
