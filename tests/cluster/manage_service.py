"""A managing service under the chart's own account, with the chart's hooks pointed at it."""

import base64
import contextlib
from pathlib import Path

from . import accounts, processes
from .control_plane import ControlPlane
from .gateway import Gateway
from .kube import Object, path_of, resource
from .legacy_jobs import EVERY_KIND, manifest
from .manage_jobs import try_create
from .service import Service
from .studies import experiment
from .waiting import eventually

WRITES = ("create", "update", "patch", "delete", "deletecollection")
REVIEWS = ("tokenreviews", "subjectaccessreviews")


class Manager(Service):
    """Without `namespaces` it manages the whole cluster. `hooks` implies `tls`; `values` go to the chart."""

    def __init__(
        self,
        plane: ControlPlane,
        directory: Path,
        namespaces: list[str],
        *flags: object,
        kinds: tuple[str, ...] = ("trainjobs",),
        tls: bool = False,
        hooks: bool = False,
        gateway: Gateway | None = None,
        **values: object,
    ):
        self.plane, self.namespaces, self.kinds = plane, namespaces, kinds
        values |= {"manage": kinds, "namespaces": namespaces, "webhooks": {"enabled": hooks}}
        account = accounts.install_chart(plane.admin, **values)
        super().__init__(directory, ["--manage", ",".join(kinds), *flags], plane.admin_token, account)
        cluster = {"server": gateway.url} if gateway else {}
        self.flags += ["--kubeconfig", plane.kubeconfig(directory / "kubeconfig", {"token": account.token}, cluster)]
        self.flags += [f"--namespace={namespace}" for namespace in namespaces]
        self.own_authority = Path(f"{self.store}.d/tls/ca.crt")
        self.hooks: list[Object] = []
        if tls or hooks:
            (self.tls_port,) = processes.free_ports(1)
            self.tls_url = f"https://127.0.0.1:{self.tls_port}"
            self.flags += ["--tls-listen", f"127.0.0.1:{self.tls_port}", "--tls-url", self.tls_url]
        if hooks:
            self._install_hooks(values)

    def _install_hooks(self, values: Object) -> None:
        for obj in accounts.render_chart(self.account.namespace, self.account.namespace, values):
            if obj["kind"].endswith("WebhookConfiguration"):
                for hook in obj["webhooks"]:
                    hook["clientConfig"] = {"url": self.tls_url + hook["clientConfig"]["service"]["path"]}
                    # A slow machine must not turn a refusal into a pass.
                    hook["timeoutSeconds"] = 30
                self.hooks.append(self.plane.admin.create(obj))
        self.flags += ["--webhook-configuration", self.hooks[0]["metadata"]["name"]]

    def wait_hooks(self) -> None:
        namespace = (self.namespaces or ["default"])[0]
        if "trainjobs" in self.kinds:
            wait_for_hooks(self.plane, namespace)
        if "experiments" in self.kinds:
            wait_for_experiment_hooks(self.plane, namespace)
        for kind in EVERY_KIND:
            if f"{kind.lower()}s" in self.kinds:
                invalid = manifest(kind, namespace, "probe", restart="Always")
                eventually(lambda invalid=invalid: "denied the request" in try_create(self.plane.admin, invalid).text)

    def bundles(self) -> list[str]:
        hooks = (hook for obj in self.hooks for hook in self.plane.admin.get(obj)["webhooks"])
        return [base64.b64decode(hook["clientConfig"].get("caBundle", "")).decode() for hook in hooks]

    def managing(self) -> bool:
        return self.metric("managing") == 1

    def writes(self, *resources: str) -> list[tuple[str, str, str, int]]:
        """Verb, resource, name and status code of each attempt to change the cluster; to its Lease only if asked."""
        found = []
        for entry in self.plane.audit(self.account.username):
            target = entry.get("objectRef", {})
            kind = "/".join(target[key] for key in ("resource", "subresource") if key in target)
            if entry["verb"] in WRITES and (kind in resources if resources else kind not in (*REVIEWS, "leases")):
                found.append((entry["verb"], kind, target.get("name", ""), entry["responseStatus"].get("code", 0)))
        return found

    def created(self, kind: str) -> list[str]:
        return sorted(name for verb, _, name, code in self.writes(kind) if (verb, code) == ("create", 201))

    def deleted(self) -> list[tuple[str, str]]:
        return [(kind, name) for verb, kind, name, _ in self.writes() if verb.startswith("delete")]

    def leases(self) -> list[Object]:
        """Those that it has written and that are still there."""
        names = {name for _, _, name, _ in self.writes("leases")}
        return [lease for lease in self.plane.admin.items("Lease") if lease["metadata"]["name"] in names]

    def abandon(self) -> None:
        """Kills it for good, and spares the next manager the wait for its Lease."""
        self.kill()
        self._drop_leases()

    def _drop_leases(self) -> None:
        for lease in self.leases():
            self.plane.admin.delete(lease)

    def close(self) -> None:
        """Fails if the chart's roles lacked anything that the service asked for."""
        self.stop()
        self._drop_leases()
        for obj in self.hooks:
            self.plane.admin.delete(obj)
        with contextlib.suppress(FileNotFoundError):
            print(self.log()[-4000:])
        forbidden = {
            f"{entry['verb']} {entry['requestURI']}"
            for entry in self.plane.audit(self.account.username)
            # An API server that is starting refuses everything until it has read the roles.
            if entry.get("annotations", {}).get("authorization.k8s.io/decision") == "forbid"
            and not self._allowed_now(entry)
        }
        assert not forbidden, forbidden

    def _allowed_now(self, entry: Object) -> bool:
        target = entry.get("objectRef", {})
        attributes = {key: target.get(key, "") for key in ("namespace", "resource", "subresource", "name")}
        attributes |= {"verb": entry["verb"], "group": target.get("apiGroup", "")}
        review = {"spec": {"user": self.account.username, "resourceAttributes": attributes}}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        return self.plane.admin.call("POST", path, review)["status"]["allowed"]


def wait_for_hooks(plane: ControlPlane, namespace: str) -> None:
    """The API server takes a moment to use a new bundle, and until then ignores the hooks."""
    probe = resource("TrainJob", "probe", namespace, spec={"runtimeRef": {"name": "no-such-runtime"}})
    eventually(
        lambda: plane.admin.request("POST", path_of(probe, named=False), probe, dryRun="All").text,
        lambda answer: "denied the request" in answer,
    )


def wait_for_experiment_hooks(plane: ControlPlane, namespace: str) -> None:
    valid, invalid = (experiment(namespace, "probe", maxTrialCount=count) for count in (1, -1))
    eventually(lambda: "denied the request" in try_create(plane.admin, invalid).text)
    eventually(lambda: try_create(plane.admin, valid).json(), lambda stored: "resumePolicy" in stored.get("spec", {}))
