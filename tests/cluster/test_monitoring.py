"""What the chart installs for Prometheus and Grafana, and the panels that only a cluster feeds."""

import json

import pytest
import yaml
from e2e.support import grafana
from e2e.support.prometheus import RULES, Scrape, promtool, scraping

from . import accounts, processes, workload
from .kube import Object, path_of, resource
from .waiting import eventually

MONITORING = {"serviceMonitor": {"enabled": True}, "rules": {"enabled": True}, "dashboards": {"enabled": True}}


def of_kind(objects: list[Object], kind: str) -> list[Object]:
    return [obj for obj in objects if obj["kind"] == kind]


def endpoint_of(objects: list[Object]) -> Object:
    (monitor,) = of_kind(objects, "ServiceMonitor")
    (service,) = of_kind(objects, "Service")
    (endpoint,) = monitor["spec"]["endpoints"]
    assert monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert endpoint["port"] in {port["name"] for port in service["spec"]["ports"]}
    return endpoint


def install_scraper(kube, **values: object) -> tuple[list[Object], str]:
    """Creates what monitoring adds to a release, and gives the token that Kubernetes would put in the Secret."""
    home = accounts.new_namespace(kube, "trainledger")
    without = accounts.render_chart("trainledger", home, values)
    objects = accounts.render_chart("trainledger", home, values | {"monitoring": MONITORING})
    for obj in objects:
        if obj not in without and not obj["apiVersion"].startswith("monitoring.coreos.com/"):
            kube.call("POST", path_of(obj, named=False), obj, fieldValidation="Strict")
    credentials = endpoint_of(objects)["authorization"]["credentials"]
    secret = kube.get(resource("Secret", credentials["name"], home))
    assert (secret["type"], credentials["key"]) == ("kubernetes.io/service-account-token", "token")
    account = secret["metadata"]["annotations"]["kubernetes.io/service-account.name"]
    return objects, accounts.issue_token(kube, account, home)


def test_the_chart_installs_the_files_of_dashboards_only_when_asked():
    plain = accounts.render_chart("trainledger", "system", {})
    assert not {obj["kind"] for obj in plain} & {"ServiceMonitor", "PrometheusRule", "ConfigMap", "Secret"}

    settings = {
        "rules": {"enabled": True, "labels": {"release": "stack"}},
        "dashboards": {"enabled": True, "namespace": "grafana", "labels": {"grafana_dashboard": 1}},
    }
    objects = accounts.render_chart("trainledger", "system", {"monitoring": settings})
    (rules,) = of_kind(objects, "PrometheusRule")
    assert (rules["spec"], rules["metadata"]["labels"]["release"]) == (yaml.safe_load(RULES.read_text()), "stack")
    maps = of_kind(objects, "ConfigMap")
    assert {name: json.loads(text) for obj in maps for name, text in obj["data"].items()} == {
        f"trainledger-{name}.json": page for name, page in grafana.PAGES.items()
    }
    places = {(obj["metadata"]["namespace"], obj["metadata"]["labels"]["grafana_dashboard"]) for obj in maps}
    assert places == {("grafana", "1")}


def test_a_given_token_and_certificate_are_used():
    monitor = {"enabled": True, "existingSecret": "scraper"}
    values = {"monitoring": {"serviceMonitor": monitor}, "tls": {"existingSecret": "given"}}
    objects = accounts.render_chart("trainledger", "system", values)
    endpoint = endpoint_of(objects)
    assert endpoint["authorization"]["credentials"] == {"name": "scraper", "key": "token"}
    assert (endpoint["port"], endpoint["scheme"]) == ("https", "https")
    assert endpoint["tlsConfig"] == {
        "serverName": "trainledger.system.svc",
        "ca": {"secret": {"name": "given", "key": "ca.crt"}},
    }
    assert (len(of_kind(objects, "ServiceAccount")), of_kind(objects, "Secret")) == (1, [])


def test_the_scrapers_token_is_sent_in_the_clear_only_when_asked():
    def endpoint(monitor: Object, **values: object) -> Object:
        values |= {"monitoring": {"serviceMonitor": {"enabled": True} | monitor}}
        return endpoint_of(accounts.render_chart("trainledger", "system", values))

    unchecked, checked, plain = endpoint({}), endpoint({"caSecret": "authority"}), endpoint({}, plainHttp=True)
    found = [(each["port"], each.get("scheme")) for each in (unchecked, checked, plain)]
    assert found == [("https", "https"), ("https", "https"), ("http", None)]
    name = {"serverName": "trainledger.system.svc"}
    assert unchecked["tlsConfig"] == name | {"insecureSkipVerify": True}
    assert checked["tlsConfig"] == name | {"ca": {"secret": {"name": "authority", "key": "ca.crt"}}}


def test_more_than_five_metric_labels_are_refused():
    with pytest.raises(AssertionError, match="metricLabels"):
        accounts.render_chart("trainledger", "system", {"metricLabels": list("abcdef")})


def test_prometheus_scrapes_as_the_chart_says_and_feeds_the_cluster_panels(kube, namespace, node, serve, tmp_path):
    objects, token = install_scraper(kube, metricLabels=["team"])
    (container,) = of_kind(objects, "Deployment")[0]["spec"]["template"]["spec"]["containers"]
    (port,) = processes.free_ports(1)
    tls = [f"--tls-listen=127.0.0.1:{port}", f"--tls-url=https://127.0.0.1:{port}"]
    service = serve(*tls, *(flag for flag in container["args"] if flag.startswith("--metric-label=")))
    endpoint = endpoint_of(objects)
    settings = {"honor_labels": endpoint["honorLabels"], "metrics_path": endpoint["path"]}
    settings["scheme"] = endpoint["scheme"]
    settings["tls_config"] = {"insecure_skip_verify": endpoint["tlsConfig"]["insecureSkipVerify"]}
    with scraping(f"https://127.0.0.1:{port}", token, tmp_path, **settings) as prometheus:
        training = workload.Training(kube, namespace)
        kube.patch(training.train_job, {"metadata": {"labels": {"team": "vision"}}})
        training.run([node])
        service.wait_job(*training.key, phase="Running", labels={"team": "vision"})
        prometheus.await_scrape()

        assert len(grafana.panels("service", cluster=True)) == 3
        viewer = grafana.Viewer(prometheus, "service", namespace="system")
        eventually(lambda: viewer.empty(cluster=True), lambda empty: not empty)
        assert "TrainJob" in {kind for kind, _ in viewer.shown("Watch age", "kind")}
        assert grafana.Viewer(prometheus, "fleet", namespace=namespace).shown("GPUs held") == [(2,)]
        assert prometheus.label_values(f'trainledger_job_info{{namespace="{namespace}"}}', "label_team") == ["vision"]

    promtool("check", "metrics", stdin=service.get("/metrics", token).text)
    assert service.request("GET", "/metrics", token="").status_code == 401
    assert service.request("GET", f"/api/v1/namespaces/{namespace}/jobs/train/logs", token).status_code == 403


def test_a_narrowed_release_is_scraped_in_its_namespaces_alone(kube, namespace, serve):
    other = accounts.new_namespace(kube)
    _, token = install_scraper(kube, namespaces=[namespace])
    service = serve("--namespace", namespace, "--namespace", other, "--access-cache", "0")
    for place in (namespace, other):
        service.wait_job(*workload.Training(kube, place).key)
    samples = Scrape(eventually(lambda: service.get("/metrics", token)).text).samples
    assert {sample.labels["namespace"] for sample in samples if "namespace" in sample.labels} == {namespace}
    assert {"leader", "store_free_bytes"} <= {sample.name for sample in samples}
    kube.delete_all("TrainJob", other)
