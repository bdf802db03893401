"""What `docker-compose config` does not check."""

from pathlib import PurePosixPath
from urllib.parse import urlsplit

from tests.deploy.files import DEPLOY, image_ports, read_yaml

SERVICES = read_yaml("compose.yaml")["services"]


def bind_mounts(service):
    mounts = (volume.split(":") for volume in service.get("volumes", []) if volume.startswith("."))
    return {PurePosixPath(target): DEPLOY / source for source, target, *_ in mounts}


def on_host(service, path):
    """The file of this repository that a service finds at `path`."""
    path = PurePosixPath(path)
    mounts = bind_mounts(SERVICES[service]).items()
    (found,) = [source / path.relative_to(target) for target, source in mounts if path.is_relative_to(target)]
    return found


def test_ports_are_published_on_loopback_only():
    published = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert {port.split(":")[0] for port in published} == {"127.0.0.1"}
    assert not any("network_mode" in service for service in SERVICES.values())


def test_everything_mounted_exists():
    sources = [source for service in SERVICES.values() for source in bind_mounts(service).values()]
    assert sources
    assert [source for source in sources if not source.exists()] == []


def test_the_build_finds_its_dockerfile():
    build = SERVICES["worker"]["build"]
    assert (DEPLOY / build["context"] / build["dockerfile"]).samefile(DEPLOY / "Dockerfile")


def test_our_services_use_an_address_that_kafka_advertises():
    listeners = SERVICES["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"].split(",")
    advertised = [listener.split("://")[1] for listener in listeners]
    for name in ("worker", "feed", "serve"):
        brokers = SERVICES[name]["environment"]["REGRETD_BROKERS"]
        assert brokers in advertised
        assert brokers.startswith("kafka:")


def test_the_http_service_is_reached_on_the_port_of_the_image_and_has_no_default_token():
    serve, port = SERVICES["serve"], image_ports()["http"]
    assert serve["ports"] == [f"127.0.0.1:{port}:{port}"]
    assert f":{port}/readyz" in serve["healthcheck"]["test"][-1]
    assert serve["environment"]["REGRETD_BEARER_TOKEN"] == "${REGRETD_BEARER_TOKEN:-}"


def test_prometheus_finds_its_configuration_and_the_workers():
    flags = dict(flag.split("=") for flag in SERVICES["prometheus"]["command"])
    (job,) = read_yaml(on_host("prometheus", flags["--config.file"]))["scrape_configs"]
    (discovery,) = job["dns_sd_configs"]
    assert discovery["names"] == ["worker"]
    assert discovery["port"] == image_ports()["metrics"]


def test_grafana_finds_the_dashboard_and_prometheus():
    provisioning = "/etc/grafana/provisioning"
    (provider,) = read_yaml(on_host("grafana", f"{provisioning}/dashboards/regretd.yaml"))["providers"]
    home = on_host("grafana", SERVICES["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert list(on_host("grafana", provider["options"]["path"]).iterdir()) == [home]

    (source,) = read_yaml(on_host("grafana", f"{provisioning}/datasources/prometheus.yaml"))["datasources"]
    address = urlsplit(source["url"])
    assert SERVICES[address.hostname]["ports"][0].endswith(f":{address.port}")
