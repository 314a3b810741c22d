"""Servers on loopback, and a machine whose cache and helm settings are empty."""

import os
import shutil
from types import SimpleNamespace

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils._action import download

from tests.support.charts import Repository, Site
from tests.support.dependencies import Registry
from tests.support.platforms import write_files
from tools.sandbox import Authority
from tools.sandbox.programs import control_plane_programs, crane_program, helm_3_programs


@pytest.fixture(scope="session")
def tools():
    """They are found before a test moves the cache."""
    return SimpleNamespace(helm_4=control_plane_programs(), helm_3=helm_3_programs(), crane=crane_program())


@pytest.fixture(autouse=True)
def machine(tools, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tools.helm_4}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("HELM_CONFIG_HOME", str(tmp_path / "helm"))
    cache = tmp_path / "cache/slipway/downloads"
    return SimpleNamespace(cache=cache, forget=lambda: shutil.rmtree(tmp_path / "cache", ignore_errors=True))


@pytest.fixture(params=["helm_3", "helm_4"])
def each_helm(request, machine, tools, monkeypatch):
    monkeypatch.setenv("PATH", f"{getattr(tools, request.param)}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


@pytest.fixture
def define(project):
    def write(*components, **keys):
        write_files(project, {"platform.yml": {"name": "edge", "components": list(components), **keys}})

    return write


@pytest.fixture
def repository(tmp_path):
    with Repository(tmp_path / "repository") as running:
        yield running


@pytest.fixture
def registry(tools):
    with Registry(tools.crane) as running:
        yield running


@pytest.fixture
def site(tmp_path, monkeypatch):
    (tmp_path / "authority").mkdir()
    authority = Authority(tmp_path / "authority")
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.ca_file))
    monkeypatch.setattr(download, "_PAUSES", ())
    with Site(SimpleNamespace(authority=authority)) as running:
        yield running
