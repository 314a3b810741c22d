"""Changes go to three real control planes, which are costly and so are shared by the tests of this file."""

import re
import shlex
import shutil
from contextlib import ExitStack

import pytest
import yaml

from tests.support.ansible import ROOT, run_playbook
from tests.support.api import Api
from tests.support.charts import Repository, write_chart
from tests.support.fleets import Fleet, closing_table, detail_of, kubeconfig_of
from tests.support.manual import missing
from tests.support.objects import config_map, deployment, secret
from tests.support.platforms import component, platform
from tests.support.projects import artifacts
from tests.support.reader import Reader
from tools.sandbox import ControlPlane

pytestmark = pytest.mark.xdist_group("three-clusters")

WEB = deployment("web", replicas=0, envFrom=[{"secretRef": {"name": "db"}}])
SHOP = platform(
    "shop",
    "default",
    component("gate", wait_for=[{"kind": "ConfigMap", "name": "go"}], timeout="{{ patience }}"),
    {"name": "app", "helm": {"chart": "chart"}},
    component("web", secret("db", password="password-{{ release }}"), WEB, restart_on_change=True),
    component("own", config_map("own", data={"it": "{{ own | default('usual') }}"})),
    timeout="{{ patience }}",
)
EXAMPLE = ROOT / "examples/fleet"
JOBS = [job for path in EXAMPLE.glob(".github/*/*.yml") for job in yaml.safe_load(path.read_text())["jobs"].values()]
STEPS = {step["name"]: step for job in JOBS for step in job["steps"] if "ansible-playbook" in step.get("run", "")}
LOCK, TRY, REMOVE = re.findall(r"^ansible-playbook .*", (EXAMPLE / "README.md").read_text(), re.MULTILINE)
READ = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]


@pytest.fixture(scope="module")
def three_clusters():
    with ExitStack() as stack:
        yield [stack.enter_context(ControlPlane()) for _ in range(3)]


@pytest.fixture
def repository(tmp_path):
    """It is empty, and stands where the example names one that does not exist."""
    with Repository(tmp_path / "repository") as empty:
        yield empty


def test_a_change_is_reviewed_once_approved_once_and_rolled_out_in_waves(three_clusters, tmp_path):
    clusters = dict(zip("abc", three_clusters, strict=True))
    apis = {name: Api(cluster) for name, cluster in clusters.items()}
    hosts = {name: {"slipway_connection": {"kubeconfig": str(it.kubeconfig)}} for name, it in clusters.items()}
    fleet = Fleet(clusters["a"], tmp_path, hosts, SHOP)

    def release(number, **more):
        write_chart(
            tmp_path / "chart", {"a.yaml": [config_map("app", data={"of": f"{number}"})]}, version=f"{number}.0.0"
        )
        fleet.write({"group_vars/all.yml": {"release": number, "patience": 60}, **more})

    def releases():
        return [api.get("v1", "ConfigMap", "app", "default")["data"]["of"] for api in apis.values()]

    def all_that_was_written():
        found = (it for api in apis.values() for it in api.list("v1", "ConfigMap", None) if "slipway" in str(it))
        return [it["metadata"]["resourceVersion"] for it in found]

    def install(rc, meanwhile=None, **variables):
        """The first cluster waits at its gate, which comes after the check of all three, until `meanwhile` is done."""

        def open_the_gate():
            meanwhile()
            apis["a"].create(config_map("go", "default"))

        if meanwhile:
            apis["a"].delete("v1", "ConfigMap", "go", "default")
        at = meanwhile and ("go: the object does not exist", open_the_gate)
        return fleet.run(
            "install", rc=rc, at=at, **{"install_approved_plan": "plan.json", "slipway_serial": 1, **variables}
        )

    for api in apis.values():
        api.create(config_map("go", "default"))
    release(1)
    assert closing_table(fleet.run("install")) == dict.fromkeys("abc", "done")

    # One review.
    release(2, **{"host_vars/c.yml": {"own": "odd"}, "host_vars/b.yml": {"patience": 12}})
    fleet.run("plan", plan_file="plan.json", plan_summary="fleet.md")
    summary = (tmp_path / "fleet.md").read_text()
    shared, _heading, own = summary.partition("### Changes that only one cluster has")
    assert summary.startswith("## Plan to install platform shop on 3 clusters") and "password-" not in summary
    assert shared.count('+ data.of: "2"') == shared.count("@@ update Deployment default/web") == 1, summary
    assert own.count("@@ own: update") == own.count("<details>") == 1 and "<code>c</code>" in own and '"odd"' in own, (
        summary
    )

    # A cluster is edited between the check and its turn. The next run finds that before it starts anywhere.
    run = install(2, lambda: apis["b"].patch("v1", "ConfigMap", "app", "default", {"data": {"of": "edited"}}))
    assert closing_table(run) == {"a": "done", "b": "failed", "c": "not started"}
    assert "changed since the plan" in detail_of(run, "b") and releases() == ["2", "edited", "1"]
    assert "slipway.k8s.rollback with --limit a" in run.output
    before = all_that_was_written()
    run = install(2, slipway_serial="100%")
    assert closing_table(run) == {"a": "not started", "b": "failed", "c": "not started"}
    assert "Nothing was changed, because b did not pass the check" in run.output and all_that_was_written() == before

    # One status, which also has a cluster that cannot be read.
    fleet.write({"host_vars/c.yml": {"slipway_connection": {"context": "missing"}}})
    shown = fleet.run("status", rc=2, status_report="status.md").output
    rows = [" ".join(line.split()) for line in shown.partition("CLUSTER")[2].splitlines()]
    assert rows[:4] == [
        "STATE gate app web own",
        "a ready ready ready, app-2.0.0 ready ready",
        "b ready ready ready, app-1.0.0, 1 drifted ready ready",
        "c could not be read - - - -",
    ]
    assert "| `app` | app-1.0.0 | `b` |" in (tmp_path / "status.md").read_text()

    # A cluster that cannot be planned is shown as such, and its earlier plan approves nothing.
    fleet.run("plan", rc=2, plan_file="plan.json", plan_summary="fleet.md")
    assert "| `c` | **could not be planned** |" in (tmp_path / "fleet.md").read_text()
    release(2, **{"host_vars/c.yml": {"own": "odd"}})
    run = fleet.run("install", "--limit", "c", rc=2, install_approved_plan="plan.json")
    assert "host c has no approved plan: plan.c.json does not exist" in detail_of(run, "c")

    # A cluster stops in mid-run. Once it is back, the same approval finishes the rest, here from AWX's artifact.
    artifact = artifacts(fleet.run("plan", plan_file="plan.json"))["slipway_plan"]
    try:
        run = install(2, clusters["b"].stop_apiserver)
    finally:
        clusters["b"].start_apiserver()
        clusters["b"].restart_controller_manager()  # it would take its time to connect again
    assert closing_table(run) == {"a": "unchanged", "b": "failed", "c": "not started"}
    assert closing_table(install(0, install_approved_plan=artifact)) == {"a": "unchanged", "b": "done", "c": "done"}
    assert releases() == ["2", "2", "2"]


def test_the_guide_to_connecting(three_clusters, tmp_path):
    staging, production, _other = three_clusters
    (tmp_path / "config").write_text(
        kubeconfig_of({"staging": staging.kubeconfig, "production": production.kubeconfig})
    )
    reader = Reader("connecting", staging, tmp_path)
    reader.run_next()
    reader.env["KUBECONFIG"] = str(tmp_path / "config")
    reader.finish()
    assert [bool(Api(it).get("v1", "Namespace", "tenants")) for it in three_clusters] == [True, True, False]


def follow_the_guide_to_fleets(clusters, folder, kubeconfig):
    def edit_the_quota():
        clusters["prod-eu"].kubectl("patch", "quota", "limits", "-n", "apps", "-p", '{"spec": {"hard": {"pods": 250}}}')

    clusters["prod-us"].kubectl(
        "patch", "configmap", "collector", "-n", "monitoring", "-p", '{"data": {"interval": "5s"}}'
    )
    reader = Reader("fleets", clusters["staging-eu"], folder, {"KUBECONFIG": str(kubeconfig)})
    reader.run_next()  # the change
    reader.run_next()  # its plan
    quoted = re.findall(r"^> ?(.*)", (ROOT / "docs/guides/fleets.md").read_text(), re.MULTILINE)
    assert quoted and missing(quoted, (folder / "fleet.md").read_text().splitlines()) is None
    reader.run_next(at=("LimitRange apps/limits: updated", edit_the_quota))
    reader.finish()


@pytest.mark.slow
def test_the_commands_of_the_example(sandbox, three_clusters, repository, tmp_path):
    """Those of its README, those of its workflows in the order of a change, and those of the guide to fleets."""
    clusters = dict(zip(("staging-eu", "prod-eu", "prod-us"), three_clusters, strict=True))
    apis = {name: Api(cluster) for name, cluster in {"dev-eu": sandbox, **clusters}.items()}
    readers = {name: apis[name].service_account_kubeconfig(READ) for name in clusters}
    secrets = {
        "${{ secrets.DEV_KUBECONFIG }}": kubeconfig_of({"dev-eu": sandbox.kubeconfig}),
        "${{ secrets.READER_KUBECONFIG }}": kubeconfig_of(readers),
        "${{ secrets.WRITER_KUBECONFIG }}": kubeconfig_of({name: it.kubeconfig for name, it in clusters.items()}),
    }
    for name in ("main", "change"):
        shutil.copytree(EXAMPLE, tmp_path / name)
        definition = (EXAMPLE / "platform.yml").read_text()
        (tmp_path / name / "platform.yml").write_text(definition.replace("https://charts.example.com", repository.url))
    folder, ran = tmp_path / "change", set()

    def command(text, *more, **env):
        _program, playbook, *arguments = shlex.split(text.replace("$GITHUB_STEP_SUMMARY", "page.md"))
        run = run_playbook(sandbox, playbook, args=[*arguments, *more], cwd=folder, env={"KUBECONFIG": None, **env})
        assert run.rc == 0, run.output
        return run

    def step(name, *more):
        ran.add(name)
        env = {key: secrets[value] for key, value in STEPS[name].get("env", {}).items()}
        return command(STEPS[name]["run"], *more, **env)

    def by_cluster(*where):
        return {name: found for name, api in apis.items() if (found := api.get(*where))}

    command(LOCK)
    assert (folder / "platform.lock").read_text() == (EXAMPLE / "platform.lock").read_text()
    repository.asked.clear()  # only that command may ask for it

    (folder / "values/production.yaml").write_text("pods: 300\n")
    step("Render for every cluster")
    step("Rehearse the upgrade of production", "-e", f"rehearse_programs={sandbox.bin_dir}")
    assert '+ spec.hard.pods: "300"' in (folder / "review.md").read_text()
    shutil.copy(EXAMPLE / "values/production.yaml", folder / "values")  # the guide makes that change further down

    step("Install on dev")
    step("Plan staging and production")
    summary = (folder / "fleet.md").read_text()
    assert summary.count("@@ create LimitRange") == 1 and "**On all clusters but `staging-eu`** (2):" in summary
    run = step("Install in waves", "-e", "slipway_soak=1s")
    assert list(closing_table(run).items()) == [(name, "done") for name in clusters]
    assert re.findall(r"\[(\S+)\] it has stayed ready", run.output) == ["staging-eu", "prod-eu"]
    step("Show how the clusters stand")
    assert (folder / "page.md").read_text().count("ready, limits-1.0.0") == 3 and ran == STEPS.keys()

    pods = {
        name: it["spec"]["hard"]["pods"] for name, it in by_cluster("v1", "ResourceQuota", "limits", "apps").items()
    }
    assert pods == {"dev-eu": "20", "staging-eu": "20", "prod-eu": "200", "prod-us": "200"}
    assert list(by_cluster("scheduling.k8s.io/v1", "PriorityClass", "customer-facing")) == ["prod-eu", "prod-us"]
    assert list(by_cluster("v1", "ConfigMap", "collector", "monitoring")) == list(clusters)

    (tmp_path / "fleet").write_text(secrets["${{ secrets.WRITER_KUBECONFIG }}"])
    follow_the_guide_to_fleets(clusters, folder, tmp_path / "fleet")

    assert STEPS["Install on dev"]["run"] == TRY
    (tmp_path / "config").write_text(secrets["${{ secrets.DEV_KUBECONFIG }}"])
    command(REMOVE, KUBECONFIG=tmp_path / "config")
    assert list(by_cluster("v1", "ConfigMap", "cluster-identity", "apps")) == list(clusters)
    assert repository.asked == []
