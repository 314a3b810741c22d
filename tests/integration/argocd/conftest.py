import pytest

from tests.support.argocd import API, install_crds, project
from tests.support.argocd_controller import ArgoCD
from tests.support.proxy import FaultProxy
from tests.support.tasks import run_task


@pytest.fixture(scope="session")
def argocd_crds(api):
    install_crds(api)


@pytest.fixture
def home(api, argocd_crds, unique):
    """Argo CD's namespace, with the default project and no controller."""
    api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": unique}})
    api.create(project("default", unique))
    return unique


@pytest.fixture
def argo(api, home):
    with ArgoCD(api, home) as controller:
        yield controller


@pytest.fixture
def proxy(sandbox):
    with FaultProxy(sandbox) as running:
        yield running


@pytest.fixture
def live(api, home):
    """Reads an object in Argo CD's namespace, by default an Application."""
    return lambda name, kind="Application": api.get("v1" if kind == "ConfigMap" else API, kind, name, home)


@pytest.fixture
def manage(sandbox, home):
    """Runs the module `application` on the Application shop."""

    def run(through=sandbox, **options):
        # The garbage collector needs up to 40 s to notice a new CRD, and Foreground deletion waits for it.
        usual = {"name": "shop", "namespace": home, "propagation_policy": "Background", "timeout": 60}
        given = {name: value for name, value in (usual | options).items() if value is not None}
        return run_task(through, "application", **given)

    return run


@pytest.fixture
def sync(sandbox, home):
    """Runs the module `application_sync` on the Application shop."""

    def run(through=sandbox, **options):
        return run_task(through, "application_sync", **{"name": "shop", "namespace": home, "timeout": 60, **options})

    return run


@pytest.fixture
def confined(api, home):
    """The kubeconfig of an account that has Applications and ApplicationSets in one namespace, and nothing else."""
    rules = [{"apiGroups": ["argoproj.io"], "resources": ["applications", "applicationsets"], "verbs": ["*"]}]
    return str(api.service_account_kubeconfig(rules, home))
