"""A sample of the tests of studies, under Katib's and Kubeflow's own CRDs."""

import pytest

from .test_study_admission import test_an_optimization_job_gets_defaults_and_keeps_its_spec
from .test_study_runs import (
    test_a_pruned_trials_pods_stop_and_its_train_job_is_kept,
    test_an_optimization_job_is_judged_by_its_last_reports,
)

__all__ = [
    "test_a_pruned_trials_pods_stop_and_its_train_job_is_kept",
    "test_an_optimization_job_gets_defaults_and_keeps_its_spec",
    "test_an_optimization_job_is_judged_by_its_last_reports",
]

pytest_plugins = [f"{__package__}.manage_fixtures"]
pytestmark = pytest.mark.usefixtures("upstream_crds")
