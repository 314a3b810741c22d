"""Fixtures for every test: real clusters, and a guard that keeps tests away from any other cluster."""

import gc
import os
import signal
from collections import Counter
from pathlib import Path

import pytest

from tests.support.api import Api
from tests.support.availability import skip_if_unavailable
from tests.support.leftovers import remove_leftovers
from tests.support.names import unique_name
from tools.sandbox import ControlPlane, NodeCluster, cache_dir, require_node_tier
from tools.sandbox.control_plane import redirects_clients
from tools.sandbox.errors import nothing_may_be_left_out

ROOT = Path(__file__).resolve().parents[1]

# Before collection, because the `kubernetes` package reads KUBECONFIG when it is imported.
for _variable in [name for name in os.environ if redirects_clients(name) and not name.lower().endswith("_proxy")]:
    del os.environ[_variable]
# Without its bytecode, Ansible takes a second longer for each run.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# helm starts thousands of times, and needs a quarter less CPU time if it collects garbage less often.
os.environ["GOGC"] = "400"
# Several control planes share the cores, so more threads for each would only add switches between them.
os.environ.setdefault("GOMAXPROCS", "1")
# A shell starts a background job with SIGINT ignored, and the playbooks that tests interrupt would inherit that.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark whatever uses the node, and keep it on one xdist worker so that only one node starts."""
    for item in items:
        if "node" in item.fixturenames or item.get_closest_marker("node"):
            item.add_marker(pytest.mark.node)
            item.add_marker(pytest.mark.xdist_group("node"))


def pytest_collection_finish():
    """Python's garbage collector would otherwise walk all the collected tests again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.hookimpl(trylast=True)
def pytest_unconfigure(config):
    """With CI=true the very last lines say what was not tested."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    skipped = reporter.stats.get("skipped", []) if reporter and nothing_may_be_left_out() else []
    for reason, count in Counter(report.longrepr[2].removeprefix("Skipped: ") for report in skipped).items():
        reporter.write_line(f"NOT TESTED: {count} skipped, because {reason}", yellow=True)


def pytest_runtest_setup(item):
    if item.get_closest_marker("node"):
        with skip_if_unavailable():
            require_node_tier()


@pytest.fixture(scope="session", autouse=True)
def _empty_home(tmp_path_factory):
    """Hide ~/.kube/config from tests and their children."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(cache_dir().parent))
        patch.setenv("XDG_CONFIG_HOME", os.environ.get("XDG_CONFIG_HOME") or str(Path.home() / ".config"))
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        # Downloads may need the user's proxy. Requests to a sandbox must not take it.
        if any(name.lower() in ("https_proxy", "http_proxy", "all_proxy") for name in os.environ):
            patch.setenv("no_proxy", f"127.0.0.1,localhost,{os.environ.get('no_proxy', '')}")
        yield


@pytest.fixture(autouse=True)
def _no_other_cluster(monkeypatch):
    for name in list(os.environ):
        if name == "KUBECONFIG" or name.startswith(("K8S_AUTH_", "KUBERNETES_SERVICE_")):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def _shared_clusters():
    return []


@pytest.fixture(scope="module", autouse=True)
def _no_leftovers(_shared_clusters):
    yield
    for cluster in _shared_clusters:
        remove_leftovers(Api(cluster))


@pytest.fixture(scope="session")
def sandbox(_shared_clusters):
    """The control plane that tests share. Use unique names, and do not break it. Platforms last for one test file."""
    with ControlPlane() as cluster:
        _shared_clusters.append(cluster)
        yield cluster


@pytest.fixture
def fresh_sandbox():
    """A control plane for one test, which may stop or break it."""
    with ControlPlane() as cluster:
        yield cluster


@pytest.fixture(scope="session")
def api(sandbox):
    return Api(sandbox)


@pytest.fixture
def namespace(api):
    """The name of a new Namespace. It goes with the sandbox: deleting it would cost more than most tests."""
    return api.create_namespace()


@pytest.fixture(scope="session")
def node():
    """The cluster with a node that tests share."""
    with NodeCluster() as cluster:
        yield cluster


@pytest.fixture(scope="session")
def node_api(node):
    return Api(node)


@pytest.fixture
def node_namespace(node_api):
    """The name of a new Namespace on the node's cluster. It is deleted afterwards, to stop its Pods."""
    name = node_api.create_namespace()
    yield name
    node_api.delete("v1", "Namespace", name)


@pytest.fixture
def unique():
    """A short name that no other test uses."""
    return unique_name()


@pytest.fixture(scope="session")
def shared_data():
    path = ROOT.parent / "shared" / "data"
    if not path.is_dir():
        pytest.skip("the third-party manifests and labelled objects are not in ../shared/data")
    return path
