"""A sample of the tests of PyTorchJobs and JAXJobs, under the training operator's own CRDs."""

import pytest

from .legacy_jobs import KINDS
from .test_legacy_admission import test_only_the_run_policy_and_a_suspended_jobs_placement_may_change
from .test_legacy_clients import test_the_client_creates_waits_lists_finds_pods_and_deletes
from .test_legacy_jobs import test_a_gang_scheduler_gets_a_pod_group

__all__ = [
    "test_a_gang_scheduler_gets_a_pod_group",
    "test_only_the_run_policy_and_a_suspended_jobs_placement_may_change",
    "test_the_client_creates_waits_lists_finds_pods_and_deletes",
]

pytest_plugins = [f"{__package__}.manage_fixtures"]
pytestmark = pytest.mark.usefixtures("upstream_crds")


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param
