"""etcd, kube-apiserver and kube-controller-manager on loopback. There is no scheduler and no kubelet."""

import json
import secrets
import subprocess
from collections.abc import Callable
from pathlib import Path

import requests

from . import processes
from .certificates import Authority, write_key
from .kube import Kube, Object, resource
from .paths import tool
from .waiting import eventually

CONTROLLERS = "job,garbagecollector,namespace,serviceaccount,resourcequota,clusterrole-aggregation"
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "None", "userGroups": ["system:masters"]}, {"level": "Metadata"}],
}


class ControlPlane:
    """Data, ports and credentials survive `stop` and `start`."""

    def __init__(self, directory: Path):
        self.directory = directory
        self.authority = Authority(directory / "pki")
        self.etcd_port, self.peer_port, self.port = processes.free_ports(3)
        self.url = f"https://127.0.0.1:{self.port}"
        self.admin_token = secrets.token_hex(16)
        self.admin = self.client(self.admin_token)
        self.admin_kubeconfig = self.kubeconfig(directory / "admin.kubeconfig", {"token": self.admin_token})
        self._serving = self.authority.server("kube-apiserver")
        self._running: dict[str, subprocess.Popen] = {}
        write_key(directory / "signing.key")
        (directory / "tokens.csv").write_text(f"{self.admin_token},admin,admin,system:masters\n")
        (directory / "audit-policy.json").write_text(json.dumps(AUDIT_POLICY))

    def client(self, token: str) -> Kube:
        return Kube(self.url, self.authority.certificate, token)

    def kubeconfig(self, path: Path, user: Object, cluster: Object | None = None) -> Path:
        """`user` is the kubeconfig's user entry; `cluster` changes its cluster entry, where None drops a key."""
        entry = {"server": self.url, "certificate-authority": str(self.authority.certificate)} | (cluster or {})
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": {key: value for key, value in entry.items() if value}}],
            "users": [{"name": "test", "user": user}],
        }
        path.write_text(json.dumps(config))
        return path

    def pod_environment(
        self, directory: Path, namespace: str, token: str, host: str = "127.0.0.1", port: int = 0
    ) -> dict[str, str]:
        """What `--in-cluster` finds in a pod, with the account's files in `directory`."""
        files = {"ca.crt": self.authority.certificate.read_text(), "namespace": namespace, "token": token}
        for name, text in files.items():
            (directory / name).write_text(text)
        return {
            "KUBERNETES_SERVICE_HOST": host,
            "KUBERNETES_SERVICE_PORT": str(port or self.port),
            "TRAINLEDGER_SERVICE_ACCOUNT_DIR": str(directory),
        }

    def audit(self, user: str) -> list[Object]:
        """Every request of that user so far. Those of administrators are not logged."""
        whole_lines = (self.directory / "audit.log").read_text().split("\n")[:-1]
        entries = (json.loads(line) for line in whole_lines if user in line)
        return [entry for entry in entries if entry["user"].get("username") == user]

    def start(self) -> None:
        self.start_etcd()
        self.start_api_server()

    def stop(self) -> None:
        for name in ("kube-controller-manager", "kube-apiserver", "etcd"):
            self._stop(name)

    def stop_api_server(self) -> None:
        self._stop("kube-apiserver")

    def restart_api_server(self) -> None:
        """Also expires every older watch cursor, because the watch cache starts empty."""
        self.stop_api_server()
        self.start_api_server()

    def start_etcd(self) -> None:
        clients, peers = f"http://127.0.0.1:{self.etcd_port}", f"http://127.0.0.1:{self.peer_port}"
        flags = {
            "data-dir": self.directory / "etcd",
            "logger": "zap",
            "listen-client-urls": clients,
            "advertise-client-urls": clients,
            "listen-peer-urls": peers,
            "initial-advertise-peer-urls": peers,
            "initial-cluster": f"default={peers}",
            # Without it an idle watch gets no bookmarks.
            "experimental-watch-progress-notify-interval": "5s",
        }
        direct = requests.Session()
        direct.trust_env = False
        self._launch("etcd", flags, lambda: direct.get(f"{clients}/health", timeout=5).ok)

    def start_api_server(self) -> None:
        flags = {
            "etcd-servers": f"http://127.0.0.1:{self.etcd_port}",
            # This etcd cannot answer the progress requests that streamed lists need.
            "feature-gates": "WatchList=false",
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": self.port,
            "endpoint-reconciler-type": "none",
            "service-cluster-ip-range": "10.96.0.0/20",
            "tls-cert-file": self._serving.certificate,
            "tls-private-key-file": self._serving.key,
            "client-ca-file": self.authority.certificate,
            "token-auth-file": self.directory / "tokens.csv",
            "authorization-mode": "RBAC",
            "service-account-issuer": self.url,
            "service-account-key-file": self.directory / "signing.key",
            "service-account-signing-key-file": self.directory / "signing.key",
            "kubelet-preferred-address-types": "InternalIP",
            "audit-policy-file": self.directory / "audit-policy.json",
            "audit-log-path": self.directory / "audit.log",
            "audit-log-maxsize": 2000,
            "shutdown-watch-termination-grace-period": "1s",
        }
        self._launch("kube-apiserver", flags, lambda: self.admin.request("GET", "/readyz").ok)
        # After a few outages its watches would pause for a minute, well into the next test.
        if "kube-controller-manager" in self._running:
            self._stop("kube-controller-manager")
            self.start_controllers()

    def start_controllers(self) -> None:
        """Best called once CRDs are in: the garbage collector looks for new kinds only twice a minute."""
        flags = {
            "kubeconfig": self.admin_kubeconfig,
            "controllers": CONTROLLERS,
            "leader-elect": "false",
            "bind-address": "127.0.0.1",
            "secure-port": 0,
            "kube-api-qps": 200,
            "kube-api-burst": 400,
        }
        first_account = resource("ServiceAccount", "default", "default")
        self._launch("kube-controller-manager", flags, lambda: self.admin.exists(first_account))

    def _launch(self, name: str, flags: Object, ready: Callable[[], bool]) -> None:
        log = self.directory / f"{name}.log"
        command = [tool(name), *(f"--{flag}={value}" for flag, value in flags.items())]
        with log.open("ab") as output:
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        self._running[name] = process

        def answers() -> bool:
            if process.poll() is not None:
                raise RuntimeError(f"{name} exited:\n{log.read_text()[-3000:]}")
            try:
                return ready()
            except requests.RequestException:
                return False

        eventually(answers, timeout=180)

    def _stop(self, name: str) -> None:
        if process := self._running.pop(name, None):
            processes.stop(process, patience=5)
