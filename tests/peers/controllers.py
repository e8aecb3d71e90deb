"""The controllers of other projects, each a process on loopback with its own definitions and hooks."""

import base64
import functools
import json
import shutil
import subprocess
from pathlib import Path

import requests
import yaml
from cluster import processes
from cluster.control_plane import ControlPlane
from cluster.kube import Object, resource
from cluster.legacy_jobs import EVERY_KIND
from cluster.paths import ROOT, tool
from cluster.waiting import eventually


@functools.cache
def built() -> Path:
    return Path(subprocess.check_output([ROOT / "scripts/peers"], text=True).strip())


class Controller:
    name: str
    crd_directory = "crd"

    def __init__(self, plane: ControlPlane, directory: Path, server: str = ""):
        """`server` stands for the API server's address."""
        self.plane, self.directory = plane, directory
        self.hook_port, self.health_port = processes.free_ports(2)
        self.kubeconfig = plane.kubeconfig(
            directory / "kubeconfig", {"token": plane.admin_token}, {"server": server or plane.url}
        )
        self.log = directory / "log"
        # Trainer looks for its certificate only here, under TMPDIR.
        self.certificates = directory / "k8s-webhook-server/serving-certs"
        self.certificates.mkdir(parents=True)
        pair = plane.authority.server(self.name)
        shutil.copy(pair.certificate, self.certificates / "tls.crt")
        shutil.copy(pair.key, self.certificates / "tls.key")
        self._process: subprocess.Popen | None = None
        self._hooks: list[Object] = []

    @classmethod
    def manifests(cls, directory: str) -> list[Object]:
        rendered = subprocess.check_output([tool("kubectl"), "kustomize", built() / "manifests" / cls.name / directory])
        return list(yaml.load_all(rendered, yaml.CSafeLoader))

    @classmethod
    def crds(cls) -> list[Object]:
        return cls.manifests(cls.crd_directory)

    def settings(self) -> Object:
        """Its configuration file."""
        return {
            "kind": "Configuration",
            "webhook": {"host": "127.0.0.1", "port": self.hook_port},
            "health": {"healthProbeBindAddress": f"127.0.0.1:{self.health_port}"},
            "metrics": {"bindAddress": "0"},
            "leaderElection": {"leaderElect": False},
        }

    def hook_name(self, released: str) -> str:
        return f"{self.name}-{released}"

    def start(self) -> None:
        config = self.directory / "config.json"
        config.write_text(json.dumps(self.settings()))
        with self.log.open("ab") as output:
            self._process = subprocess.Popen(
                [built() / "bin" / self.name, f"--config={config}"],
                env={"KUBECONFIG": str(self.kubeconfig), "TMPDIR": str(self.directory)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        eventually(self._ready, timeout=180)
        for obj in self.manifests("webhook"):
            if obj["kind"].endswith("WebhookConfiguration"):
                self._register(obj)

    def stop(self) -> None:
        """Its hooks go too, since they fail closed."""
        while self._hooks:
            self.plane.admin.delete(self._hooks.pop())
        process, self._process = self._process, None
        if process:
            processes.stop(process, patience=5)

    def _ready(self) -> bool:
        if self._process.poll() is not None:
            raise RuntimeError(f"{self.name} exited:\n{self.log.read_text()[-3000:]}")
        with requests.Session() as direct:
            direct.trust_env = False
            try:
                return direct.get(f"http://127.0.0.1:{self.health_port}/readyz", timeout=5).ok
            except requests.RequestException:
                return False

    def _register(self, configuration: Object) -> None:
        configuration["metadata"] = {"name": self.hook_name(configuration["metadata"]["name"])}
        bundle = base64.b64encode(self.plane.authority.certificate.read_bytes()).decode()
        for hook in configuration["webhooks"]:
            url = f"https://127.0.0.1:{self.hook_port}{hook['clientConfig']['service']['path']}"
            hook |= {"clientConfig": {"url": url, "caBundle": bundle}, "timeoutSeconds": 30}
        self._hooks.append(self.plane.admin.create(configuration))


class JobSet(Controller):
    name = "jobset"

    def settings(self) -> Object:
        settings = super().settings()
        settings["webhook"]["certDir"] = str(self.certificates)
        return settings | {
            "apiVersion": "config.jobset.x-k8s.io/v1alpha1",
            "internalCertManagement": {"enable": False},
            "featureGates": {"RestartJob": True},
        }


class Kueue(Controller):
    name = "kueue"
    FRAMEWORKS = (
        "batch/job",
        "jobset.x-k8s.io/jobset",
        "trainer.kubeflow.org/trainjob",
        *(f"kubeflow.org/{kind.lower()}" for kind in EVERY_KIND),
    )

    @classmethod
    def crds(cls) -> list[Object]:
        """Only the stored version of each, so that the API server never calls for a conversion."""
        crds = super().crds()
        for crd in crds:
            crd["spec"]["versions"] = [version for version in crd["spec"]["versions"] if version["storage"]]
        return crds

    def settings(self) -> Object:
        settings = super().settings()
        settings["webhook"]["certDir"] = str(self.certificates)
        return settings | {
            "apiVersion": "config.kueue.x-k8s.io/v1beta2",
            "namespace": "kueue-system",
            # Turned off, it wants files under /etc. Under another name it leaves our hooks' authority alone.
            "internalCertManagement": {"enable": True, "webhookServiceName": "unused", "webhookSecretName": "unused"},
            "integrations": {"frameworks": self.FRAMEWORKS},
            # That server would listen on every interface.
            "featureGates": {"VisibilityOnDemand": False},
        }

    def start(self) -> None:
        self.plane.admin.apply(resource("Namespace", "kueue-system"))
        self.plane.admin.apply(resource("Secret", "unused", "kueue-system"))
        super().start()


class Trainer(Controller):
    name = "trainer"
    crd_directory = "crds"
    LEASE = resource("Lease", "trainer.kubeflow.org", "kubeflow-system")

    def settings(self) -> Object:
        lease = self.LEASE["metadata"]
        election = {"leaderElect": True, "resourceName": lease["name"], "resourceNamespace": lease["namespace"]}
        periods = {"leaseDuration": "15s", "renewDeadline": "10s", "retryPeriod": "2s"}
        return super().settings() | {
            "apiVersion": "config.trainer.kubeflow.org/v1alpha1",
            "certManagement": {"enable": False},
            "leaderElection": election | periods,
            # That server would listen on every interface.
            "featureGates": {"TrainJobStatus": False},
        }

    def hook_name(self, released: str) -> str:
        return released

    def start(self) -> None:
        self.plane.admin.apply(resource("Namespace", self.LEASE["metadata"]["namespace"]))
        super().start()
