"""The volume that a study's trials share."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..manifests import without_empty
from .plan import Plan, Setting, companion, companion_name

MOUNT = "/mnt/trainledger-studies"


@dataclass(frozen=True, kw_only=True)
class Volume:
    """A new PersistentVolumeClaim, or with `claim` one that exists. The study has a folder of its own name on it."""

    size: str = "20Gi"
    storage_class: str | None = None
    access_modes: Sequence[str] = ()
    claim: str | None = None

    def add_to(self, plan: Plan, setting: Setting) -> None:
        plan.mounts[MOUNT] = {"persistentVolumeClaim": {"claimName": self.claim or companion_name(setting.study)}}
        # Locally a claim is a directory that is made on first use.
        if self.claim or setting.local:
            return
        # Many storage classes cannot be shared between nodes, so that is asked for only when it is needed.
        shared = setting.workers > 1 or setting.parallel_trials > 1
        spec = {
            "accessModes": list(self.access_modes) or ["ReadWriteMany" if shared else "ReadWriteOnce"],
            "storageClassName": self.storage_class,
            "resources": {"requests": {"storage": self.size}},
        }
        plan.objects.append(companion("PersistentVolumeClaim", setting.study, spec=without_empty(spec)))
