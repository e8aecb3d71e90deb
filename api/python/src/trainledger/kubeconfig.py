"""A kubeconfig's token. The program reads it, so that Python and the command line accept the same users."""

import json
import os
from pathlib import Path

from .errors import Unauthorized
from .program import ProgramFailed, output_of


class Kubeconfig:
    def __init__(self, path: str | os.PathLike[str] | None, context: str | None, namespace: str | None) -> None:
        """Without a path it is the default one, and without a namespace the context's is learned with the token."""
        self.namespace = namespace
        self._flags = [f"--kubeconfig={Path(path).expanduser().absolute()}"] if path else []
        self._flags += [f"--context={context}"] if context else []

    def new_token(self) -> str:
        flags = [*self._flags, "-n", self.namespace] if self.namespace else self._flags
        try:
            answer = json.loads(output_of("token", *flags))
        except ProgramFailed as error:
            raise Unauthorized(f"the kubeconfig gave no Kubernetes token: {error}", 401) from None
        self.namespace = self.namespace or answer["namespace"]
        return str(answer["token"])
