"""What kustomize and kubernetes-validate do not check."""

from importlib.metadata import version
from pathlib import PurePosixPath

from tests.deploy.files import DEPLOY, image_environment, image_instructions, read_yaml

KUSTOMIZATION = read_yaml("kubernetes/kustomization.yaml")
RESOURCES = [read_yaml(f"kubernetes/{name}") for name in KUSTOMIZATION["resources"]]
SPECS = {resource["kind"]: resource["spec"] for resource in RESOURCES}
POD = SPECS["Deployment"]["template"]
(WORKER,) = POD["spec"]["containers"]
(SETTINGS,) = KUSTOMIZATION["configMapGenerator"]


def volume_holding(path):
    (name,) = [
        mount["name"] for mount in WORKER["volumeMounts"] if PurePosixPath(path).is_relative_to(mount["mountPath"])
    ]
    return {volume["name"]: volume for volume in POD["spec"]["volumes"]}[name]


def test_every_manifest_is_listed_and_of_a_known_kind():
    files = {path.name for path in (DEPLOY / "kubernetes").iterdir()}
    assert files == {"kustomization.yaml", *KUSTOMIZATION["resources"]}
    assert {(resource["apiVersion"], resource["kind"]) for resource in RESOURCES} == {
        ("apps/v1", "Deployment"),
        ("v1", "Service"),
        ("policy/v1", "PodDisruptionBudget"),
    }


def test_every_selector_matches_the_workers():
    labels = POD["metadata"]["labels"]
    assert SPECS["Deployment"]["selector"]["matchLabels"] == labels
    assert SPECS["PodDisruptionBudget"]["selector"]["matchLabels"] == labels
    assert SPECS["Service"]["selector"] == labels
    assert POD["spec"]["topologySpreadConstraints"][0]["labelSelector"]["matchLabels"] == labels


def test_probes_and_service_reach_the_port_of_the_image():
    (port,) = WORKER["ports"]
    assert [str(port["containerPort"])] == image_instructions("EXPOSE")
    assert SPECS["Service"]["ports"][0]["targetPort"] == port["name"]
    for probe, path in {"startupProbe": "/healthz", "livenessProbe": "/healthz", "readinessProbe": "/readyz"}.items():
        assert WORKER[probe]["httpGet"] == {"path": path, "port": port["name"]}


def test_the_worker_gets_this_version_and_only_its_own_settings():
    (image,) = KUSTOMIZATION["images"]
    assert (image["name"], image["newTag"]) == (WORKER["image"], version("regretd"))
    assert WORKER["envFrom"] == [{"configMapRef": {"name": SETTINGS["name"]}}]
    assert POD["spec"]["enableServiceLinks"] is False


def test_files_named_in_settings_come_from_the_secret():
    settings = dict(literal.split("=") for literal in SETTINGS["literals"])
    assert "REGRETD_SASL_PASSWORD" not in settings
    for name in ("REGRETD_SASL_PASSWORD_FILE", "REGRETD_TLS_CA_FILE"):
        assert "secret" in volume_holding(settings[name])


def test_the_root_is_read_only_but_numba_can_write_its_cache():
    assert WORKER["securityContext"]["readOnlyRootFilesystem"] is True
    assert "emptyDir" in volume_holding(image_environment()["NUMBA_CACHE_DIR"])
