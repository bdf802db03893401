import os
import shutil
import subprocess
import sys

from tests.deploy.files import DEPLOY, ROOT, image_environment, image_instructions

KERNEL = """
from regretd.jit import kernel

@kernel
def double(x):
    return 2 * x

double(1)
print("loaded" if double.stats.cache_hits else "compiled")
"""
ON_ANOTHER_CPU = "import llvmlite.binding; llvmlite.binding.get_host_cpu_name = lambda: 'core2'; "


def test_the_image_does_not_run_as_root():
    (user,) = image_instructions("USER")
    assert all(int(number) > 0 for number in user.split(":"))


def test_the_image_can_serve():
    assert any("install --no-cache-dir '.[http]'" in command for command in image_instructions("RUN"))


def test_the_build_context_holds_just_what_the_dockerfile_copies():
    copies = [arguments.split() for arguments in image_instructions("COPY") if not arguments.startswith("--from")]
    copied = {source for *sources, _ in copies for source in sources}
    first, *patterns = (ROOT / ".dockerignore").read_text().split()
    assert first == "*"
    assert copied == {pattern.removeprefix("!") for pattern in patterns if pattern.startswith("!")}
    assert [source for source in copied if not (ROOT / source).exists()] == []


def test_a_kernel_from_the_build_is_loaded_on_another_cpu_through_the_entrypoint(tmp_path):
    def run(*command, cache):
        environment = os.environ | {"NUMBA_CPU_NAME": image_environment()["NUMBA_CPU_NAME"], "NUMBA_CACHE_DIR": cache}
        return subprocess.check_output(command, env=environment, cwd=tmp_path, text=True).strip()

    (tmp_path / "doubling.py").write_text(KERNEL)
    (tmp_path / "bin").mkdir()
    entrypoint = shutil.copy(DEPLOY / "entrypoint.sh", tmp_path / "bin")

    assert run(sys.executable, "-c", "import doubling", cache="kernels") == "compiled"
    for _ in ("first start", "restart"):
        assert run(entrypoint, sys.executable, "-c", ON_ANOTHER_CPU + "import doubling", cache="writable") == "loaded"
