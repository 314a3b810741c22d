"""The short run of the differential test. `make helm-test` is the long one."""

import pytest

from tests.differential.cluster import running_cluster
from tests.differential.differences import KNOWN, listed_in_the_manual
from tests.differential.generator import generate
from tests.differential.judge import play, report

pytestmark = pytest.mark.xdist_group("differential")

SEEDS = (1, 4, 17, 20, 87)


@pytest.fixture(scope="module")
def cluster():
    with running_cluster() as running:
        yield running


def test_the_manual_lists_the_differences_that_the_test_knows():
    assert sorted(listed_in_the_manual()) == sorted(KNOWN)


def test_the_short_run_has_each_kind_of_step():
    steps = [step for seed in SEEDS for step in generate(seed)]
    assert {step.action for step in steps} == {"deploy", "repeat", "retry", "rollback", "uninstall"}
    assert any(step.by_helm for step in steps)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_history_goes_as_with_helm(cluster, seed, tmp_path):
    verdict = play(*cluster, seed, tmp_path, listed_in_the_manual())
    assert not verdict.faults, report(seed, verdict)
    assert verdict.steps == generate(seed)


def test_a_difference_that_the_manual_lacks_is_a_fault(cluster, tmp_path):
    """In this history Helm leaves a hook behind."""
    verdict = play(*cluster, 9, tmp_path, KNOWN - {"Hooks left behind"})
    assert verdict.faults and all(" hook-" in fault for fault in verdict.faults)
