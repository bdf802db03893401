"""What kustomize and kubernetes-validate do not check."""

from importlib.metadata import version
from pathlib import PurePosixPath

import pytest

from tests.deploy.files import DEPLOY, image_environment, image_ports, kubernetes_settings, read_yaml

KUSTOMIZATION = read_yaml("kubernetes/kustomization.yaml")
RESOURCES = [read_yaml(f"kubernetes/{name}") for name in KUSTOMIZATION["resources"]]
MAPS = {"regretd": ["regretd"], "regretd-serve": ["regretd", "regretd-serve"]}


class Workload:
    def __init__(self, name):
        self.name = name
        self.specs = {each["kind"]: each["spec"] for each in RESOURCES if each["metadata"]["name"] == name}
        self.pod = self.specs["Deployment"]["template"]
        (self.container,) = self.pod["spec"]["containers"]

    def volume_holding(self, path):
        mounts = self.container["volumeMounts"]
        (name,) = [mount["name"] for mount in mounts if PurePosixPath(path).is_relative_to(mount["mountPath"])]
        return {volume["name"]: volume for volume in self.pod["spec"]["volumes"]}[name]


@pytest.fixture(params=MAPS)
def workload(request):
    return Workload(request.param)


def test_every_manifest_is_listed_and_of_a_known_kind():
    files = {path.name for path in (DEPLOY / "kubernetes").iterdir()}
    assert files == {"kustomization.yaml", *KUSTOMIZATION["resources"]}
    assert {(resource["apiVersion"], resource["kind"]) for resource in RESOURCES} == {
        ("apps/v1", "Deployment"),
        ("v1", "Service"),
        ("policy/v1", "PodDisruptionBudget"),
    }


def test_every_selector_matches_its_own_pods(workload):
    labels = workload.pod["metadata"]["labels"]
    assert labels == {"app.kubernetes.io/name": workload.name}
    for kind, spec in workload.specs.items():
        assert spec["selector"] == (labels if kind == "Service" else {"matchLabels": labels})
    assert workload.pod["spec"]["topologySpreadConstraints"][0]["labelSelector"]["matchLabels"] == labels


def test_probes_and_service_reach_the_port_of_the_image(workload):
    (port,) = workload.container["ports"]
    assert port["containerPort"] == image_ports()[port["name"]]
    assert workload.specs["Service"]["ports"][0]["targetPort"] == port["name"]
    for probe, path in {"startupProbe": "/healthz", "livenessProbe": "/healthz", "readinessProbe": "/readyz"}.items():
        assert workload.container[probe]["httpGet"] == {"path": path, "port": port["name"]}


def test_a_pod_gets_this_version_and_only_its_own_settings(workload):
    (image,) = KUSTOMIZATION["images"]
    assert (image["name"], image["newTag"]) == (workload.container["image"], version("regretd"))
    assert workload.container["envFrom"] == [{"configMapRef": {"name": name}} for name in MAPS[workload.name]]
    assert workload.pod["spec"]["enableServiceLinks"] is False


def test_files_named_in_settings_come_from_the_secret(workload):
    settings = kubernetes_settings(*MAPS[workload.name])
    assert not {"REGRETD_SASL_PASSWORD", "REGRETD_BEARER_TOKEN"} & settings.keys()
    files = [path for name, path in settings.items() if name.endswith("_FILE")]
    assert files
    assert all("secret" in workload.volume_holding(path) for path in files)


def test_the_root_is_read_only_but_numba_can_write_its_cache(workload):
    assert workload.container["securityContext"]["readOnlyRootFilesystem"] is True
    assert "emptyDir" in workload.volume_holding(image_environment()["NUMBA_CACHE_DIR"])
    assert "command" not in workload.container  # It would skip the entrypoint, which fills that cache.
