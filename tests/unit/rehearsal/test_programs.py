"""Choosing the control plane's programs."""

import importlib.util
import platform

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils._control_plane.control_plane import ControlPlane
from ansible_collections.slipway.k8s.plugins.plugin_utils._control_plane.errors import ControlPlaneError
from ansible_collections.slipway.k8s.plugins.plugin_utils._control_plane.programs import (
    PROGRAMS,
    find_programs,
    minor_of,
    nearest_version,
)

OFFERED = ["1.22.4", "1.29.4", "1.29.10", "1.31.2", "1.34.3", "1.34.1", "1.35.0rc1"]


@pytest.mark.parametrize(
    ("wanted", "chosen"),
    [("v1.29.1", "1.29.10"), ("v1.31.4-eks-2d5f260", "1.31.2"), ("1.30", "1.31.2"), ("v1.37.0+k3s1", "1.34.3"),
     ("v1.22.4", "1.29.10")],
)  # fmt: skip
def test_the_nearest_version_is_chosen(wanted, chosen):
    assert nearest_version(minor_of(wanted), OFFERED) == chosen


def test_a_machine_for_which_nothing_is_built_is_named():
    with pytest.raises(ControlPlaneError, match=f"no kubernetes-server for {platform.machine()}: set `rehearse_prog"):
        nearest_version(34, [])


def test_a_folder_must_have_each_program(tmp_path):
    with pytest.raises(ControlPlaneError, match="there is no folder"):
        find_programs(str(tmp_path / "none"), "", print)
    for name in PROGRAMS[1:]:
        (tmp_path / name).touch(mode=0o644 if name == "kube-scheduler" else 0o755)
    with pytest.raises(ControlPlaneError, match="has no program etcd, kube-scheduler that this user can run"):
        find_programs(str(tmp_path), "", print)


def test_a_download_names_the_package_that_it_needs(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(ControlPlaneError, match="needs the Python package py-rattler"):
        find_programs("", "", print)


def test_a_cache_that_cannot_be_written_is_named(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    with pytest.raises(ControlPlaneError, match="Set XDG_CACHE_HOME"):
        find_programs("", "", print)


def test_a_cache_that_is_complete_is_only_read(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (folder := tmp_path / "slipway/control-plane-1.31").mkdir(parents=True)
    (folder / ".complete").touch()
    assert find_programs("", "1.31", print) == folder / "bin" and list(folder.parent.iterdir()) == [folder]


def test_a_program_that_this_machine_cannot_run_is_named(tmp_path):
    for name in PROGRAMS:
        (tmp_path / name).write_bytes(b"for another machine")
        (tmp_path / name).chmod(0o755)
    with pytest.raises(ControlPlaneError, match=r"cannot start .*/etcd: Exec format error"):
        ControlPlane(find_programs(str(tmp_path), "", print)).__enter__()


def test_another_system_is_refused(monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    with pytest.raises(ControlPlaneError, match=r"needs Linux.* this is Darwin"):
        find_programs("", "", print)
