"""What the platform tests share."""

import os

import pytest

from tests.support.proxy import FaultProxy
from tests.support.releases import FIRST_RELEASE, SECOND_RELEASE, check_out
from tests.support.widgets import WidgetController, Widgets
from tools.sandbox.programs import helm_3_programs


@pytest.fixture
def proxy(sandbox):
    with FaultProxy(sandbox) as running:
        yield running


@pytest.fixture(scope="module")
def widgets(api):
    """A kind that is there already, and is not any platform's."""
    kind = Widgets()
    api.create(kind.crd())
    return kind


@pytest.fixture
def controller(api, widgets):
    with WidgetController(api, widgets, ready_after=0.1, finalizer=True, drain_after=0.1) as running:
        yield running


@pytest.fixture
def programs(sandbox, monkeypatch):
    """Puts helm and kustomize on the PATH."""
    monkeypatch.setenv("PATH", f"{sandbox.bin_dir}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture(scope="session")
def first_release(tmp_path_factory):
    return check_out(FIRST_RELEASE, tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="session")
def second_release(tmp_path_factory):
    return check_out(SECOND_RELEASE, tmp_path_factory.mktemp("release"))


@pytest.fixture(params=["Helm 3", "Helm 4"])
def each_helm(request, sandbox, monkeypatch):
    folder = helm_3_programs() if request.param == "Helm 3" else sandbox.bin_dir
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
