"""A plan names what will not work, asks a real server about Pods, and raises no false alarm."""

import json

import pytest

from tests.support.ansible import run_playbook
from tests.support.charts import hook, write_chart
from tests.support.objects import claim, config_map, job, manifest, namespace_object, secret, stateful_set
from tests.support.platforms import component, fails, install, platform, rollback, succeeds, write_files
from tests.support.waiting import eventually
from tests.support.webhook import WebhookServer
from tests.support.widgets import Widgets
from tests.support.workloads import account, cron_job, reading, with_pod, workload

ENFORCE = "pod-security.kubernetes.io/enforce"
FROM_NOWHERE = {"envFrom": [{"secretRef": {"name": "nowhere"}}]}
PRIVILEGED = {"securityContext": {"privileged": True}}


def cpu(amount):
    return {"requests": {"cpu": amount}, "limits": {"cpu": amount}}


def quota(amount="1"):
    return manifest("v1", "ResourceQuota", "small", spec={"hard": {"requests.cpu": amount}})


def limit_range(most="1"):
    return manifest("v1", "LimitRange", "small", spec={"limits": [{"type": "Container", "max": {"cpu": most}}]})


def label(api, namespace, **labels):
    api.patch("v1", "Namespace", namespace, None, {"metadata": {"labels": labels}})


def put(api, namespace, obj):
    api.create({**obj, "metadata": {**obj["metadata"], "namespace": namespace}})
    if obj["kind"] == "ResourceQuota":
        eventually(lambda: api.get("v1", "ResourceQuota", "small", namespace)["status"].get("used"))


@pytest.fixture
def app(namespace, unique):
    return lambda *objects, **keys: platform(unique, namespace, component("app", *objects, wait=False, **keys))


def plan_of(cluster, definition, **options):
    return succeeds(install(cluster, definition, check=True, **options))["plan"]


def only(plan, rule, severity, *words):
    [problem] = plan["problems"]
    assert (problem["rule"], problem["severity"]) == (rule, severity), problem
    assert all(word in problem["message"] for word in words), problem
    return problem


def unchecked(plan):
    return "\n".join(f"{entry['reason']}: {entry['subjects']}" for entry in plan["unchecked"])


DOOMED = {
    "a quota needs requests": (quota(), workload(), "pod-refused", "failed quota"),
    "one Pod exceeds a quota": (quota(), workload(resources=cpu("2")), "pod-refused", "exceeded quota"),
    "above a LimitRange": (limit_range(), workload(resources=cpu("2")), "pod-refused", "maximum cpu"),
    "a CronJob above it": (limit_range(), cron_job(resources=cpu("2")), "pod-refused", "maximum cpu"),
    "no account": (None, workload(pod={"serviceAccountName": "nowhere"}), "missing-reference", "ServiceAccount"),
    "no priority": (None, workload(pod={"priorityClassName": "nowhere"}), "missing-reference", "PriorityClass nowhere"),
    "no runtime": (None, workload(pod={"runtimeClassName": "nowhere"}), "missing-reference", "RuntimeClass nowhere"),
    "no Secret": (None, workload(**FROM_NOWHERE), "missing-reference", "/nowhere"),
    "no key": (secret("db", password="x"), reading(None, "secret", "db", "pasword"), "missing-key", "mean 'password'"),
    "no class": (None, claim("data", storageClassName="nowhere"), "missing-reference", "StorageClass nowhere"),
}


@pytest.mark.parametrize(("existing", "obj", "rule", "word"), DOOMED.values(), ids=DOOMED)
def test_what_cannot_work_is_an_error(sandbox, api, namespace, app, existing, obj, rule, word):
    if existing:
        put(api, namespace, existing)
    problem = only(plan_of(sandbox, app(obj)), rule, "error", word)
    about = [problem[key] for key in ("component", "kind", "namespace", "name")]
    assert about == ["app", obj["kind"], namespace, obj["metadata"]["name"]]


def test_pod_security_judges_each_kind_of_workload_and_hooks(sandbox, api, namespace, app, programs, tmp_path):
    label(api, namespace, **{ENFORCE: "restricted"})
    chart = write_chart(tmp_path, {"hook.yaml": [hook(job("migrate"), "pre-install")]})
    database = stateful_set("db", volumeClaimTemplates=[claim("data", storageClassName="")])
    database["spec"]["template"]["spec"]["containers"][0]["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    web = workload(pod={"serviceAccountName": "new"})
    plan = plan_of(sandbox, app(web, account("new"), database, cron_job(), helm={"chart": str(chart)}))
    only(plan, "pod-refused", "error", 'PodSecurity "restricted:latest"', "/db", "/nightly", "/web")
    assert plan["problems"][0]["name"] == "migrate" and api.list("v1", "Pod", namespace) == []


def test_what_the_same_run_brings_or_mends_is_no_problem(sandbox, api, namespace, app, unique):
    priority = manifest("scheduling.k8s.io/v1", "PriorityClass", unique, value=1)
    web = workload(pod={"serviceAccountName": "new", "priorityClassName": unique}, resources=cpu("2"), **PRIVILEGED)
    plan = plan_of(sandbox, app(web, account("new"), priority))
    assert (plan["problems"], plan["unchecked"]) == ([], [])

    label(api, namespace, **{ENFORCE: "baseline"})
    for level, count in (("privileged", 0), ("baseline", 1)):
        home = namespace_object(namespace, labels={ENFORCE: level, "team": "a"})
        plan = plan_of(sandbox, app(workload(**PRIVILEGED), home, adopt=True), force_conflicts=True)
        assert plan["problem_counts"]["error"] == count
        assert ("only a rehearsal" in unchecked(plan)) == (count == 0)

    succeeds(install(sandbox, app(limit_range())))
    assert plan_of(sandbox, app(limit_range("4"), workload(resources=cpu("2"))))["problems"] == []


def test_a_full_quota_matters_only_to_an_update_that_surges(sandbox, api, namespace, app):
    put(api, namespace, quota())
    succeeds(install(sandbox, app(workload(resources=cpu("1")))))
    eventually(lambda: api.list("v1", "Pod", namespace))
    assert plan_of(sandbox, app(workload(resources=cpu("1"))))["problems"] == []
    newer = workload(resources=cpu("1"), image="newer")
    only(plan_of(sandbox, app(newer)), "pod-refused", "warning", "exceeded quota")
    newer["spec"]["strategy"] = {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
    assert plan_of(sandbox, app(newer))["problems"] == []


def test_a_new_namespace_is_named_as_not_checked(sandbox, unique):
    plan = plan_of(sandbox, platform(unique, unique, component("app", workload(), create_namespace=True)))
    assert plan["problems"] == [] and "Namespace is new" in unchecked(plan) and "/web" in unchecked(plan)


def test_a_warning_of_the_server_is_listed_once(sandbox, api, namespace, app):
    web = workload(pod={"nodeSelector": {"beta.kubernetes.io/os": "linux"}})
    only(plan_of(sandbox, app(web)), "server-warning", "warning", "beta.kubernetes.io/os", "deprecated")


def test_a_missing_need_is_named_also_where_it_makes_the_plan_fail(sandbox, api, namespace, unique):
    kind = Widgets()
    api.create(kind.crd())
    parts = component("kinds", kind.crd(), adopt=True), component("app", kind.instance("w"), needs=[])
    plan = eventually(lambda: install(sandbox, platform(unique, namespace, *parts), check=True).get("plan"))
    only(plan, "missing-need", "warning", "Add kinds to the `needs` of app")
    assert plan["graph"] == {"kinds": [], "app": []}

    parts = component("app", config_map("c", unique)), component("home", namespace_object(unique))
    failed = fails(install(sandbox, platform(unique, namespace, *parts), check=True), unique)
    assert "home needs app" in "\n".join(failed["report"])


def test_what_the_run_takes_away_is_missing_and_so_is_what_a_rollback_needs(sandbox, api, namespace, app, unique):
    web = reading(None, "configMap", "settings", "key")
    succeeds(install(sandbox, app(web, config_map("settings"))))
    only(plan_of(sandbox, app(web, config_map("settings", data={"kye": "x"}))), "missing-key", "error", "'key'")
    only(plan_of(sandbox, app(web)), "missing-reference", "error", "this run deletes")

    succeeds(install(sandbox, app(workload(**FROM_NOWHERE))))
    succeeds(install(sandbox, app(workload())))
    only(succeeds(rollback(sandbox, unique, check=True))["plan"], "missing-reference", "error", "/nowhere")


def test_a_hook_that_runs_before_its_account_is_made(sandbox, app, programs, tmp_path):
    migration = hook(with_pod(job("migrate"), serviceAccountName="app"), "pre-install")
    chart = write_chart(tmp_path, {"all.yaml": [migration, account("app")]})
    only(plan_of(sandbox, app(helm={"chart": str(chart)})), "early-hook", "error", "ServiceAccount")


def test_a_policy_is_heard_and_no_secret_shows(sandbox, api, namespace, app, unique):
    definition = app(secret("db", password="the-db-password"), workload())
    with WebhookServer(sandbox) as server:
        here = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
        api.create(server.configuration(unique, "", ["pods"], namespaceSelector=here))
        server.deny("no Pod may know the-db-password")
        plan = eventually(lambda: (plan := plan_of(sandbox, definition))["problems"] and plan)
        only(plan, "pod-refused", "error", "no Pod may know ****")
        assert "the-db-password" not in json.dumps(plan)
        assert all(review["dryRun"] and review["object"]["metadata"]["ownerReferences"] for review in server.reviews)
    plan = plan_of(sandbox, definition)
    api.delete("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", unique)
    assert plan["problems"] == [] and "gave no answer" in unchecked(plan)


def test_a_readers_plan_says_what_it_could_not_check(sandbox, api, namespace, app):
    kinds = ["configmaps", "deployments", "namespaces", "serviceaccounts"]
    reader = api.service_account_kubeconfig([{"apiGroups": ["", "apps"], "resources": kinds, "verbs": ["get", "list"]}])
    definition = app(workload(pod={"serviceAccountName": "nobody"}, **FROM_NOWHERE))
    plan = plan_of(sandbox, definition, kubeconfig=reader)
    only(plan, "missing-reference", "error", "/nobody")
    assert "may not create Pods" in unchecked(plan) and f"Secret {namespace}/nowhere" in unchecked(plan)


def test_an_install_checks_nothing_and_no_approval_binds_a_problem(proxy, api, namespace, app):
    web = workload(**FROM_NOWHERE)
    plan = plan_of(proxy, app(web))
    quiet = app(web, ignore_problems=[{"rule": "missing-reference"}])
    assert plan["problems"] and plan_of(proxy, quiet)["approval"] == plan["approval"]

    def checks(since):
        return [
            it.path
            for it in proxy.requests[since:]
            if it.path.endswith("/nowhere") or (it.method, it.path[-5:]) == ("POST", "/pods")
        ]

    mark = len(proxy.requests)
    assert checks(0)
    succeeds(install(proxy, quiet, approved_plan={**plan, "problems": []}))
    assert checks(mark) == []


def test_a_rollback_hides_what_was_hidden_then_or_is_hidden_now(sandbox, app):
    def hiding(name):
        return [{"rule": "missing-reference", "name": name}]

    web = workload(envFrom=[{"secretRef": {"name": name}} for name in ("then", "now", "never")])
    succeeds(install(sandbox, app(web, ignore_problems=hiding("then"))))
    later = app(web, account("a"), ignore_problems=hiding("now"))
    succeeds(install(sandbox, later))
    only(succeeds(rollback(sandbox, later["name"], check=True))["plan"], "missing-reference", "error", "/never")


def test_the_playbook_reports_them_first_and_can_fail_on_them(sandbox, namespace, unique, programs, tmp_path):
    def definition(version, *objects, **values):
        chart = write_chart(tmp_path / version, {"c.yaml": [config_map("c")]}, values={"size": 1}, version=version)
        chart = {"name": "chart", "helm": {"chart": str(chart), "values": values}}
        return platform(unique, namespace, chart, component("same", account("a")), component("app", *objects))

    succeeds(install(sandbox, definition("1.0.0", account("b"))))
    write_files(
        tmp_path, {"platform.yml": definition("1.1.0", account("b"), workload(**FROM_NOWHERE), szie="hidden-value")}
    )
    options = {"platform_file": "platform.yml", "plan_file": "plan.json", "plan_report": "plan.md"}
    run = run_playbook(sandbox, "plan", {**options, "plan_fail_on": "problems"}, cwd=tmp_path)
    assert run.rc != 0 and "the plan has 1 problem of severity error" in run.output
    plan, report = json.loads((tmp_path / "plan.json").read_text()), (tmp_path / "plan.md").read_text()
    assert [problem["rule"] for problem in plan["problems"]] == ["missing-reference", "unused-value"]
    assert plan["charts"] == [{"component": "chart", "before": "app-1.0.0", "after": "app-1.1.0"}]
    for text in (report, run.output):
        places = [
            text.index(words)
            for words in (f"helm {plan['helm_version']}", "1 error, 1 warning", "Charts", "create Deployment")
        ]
        assert places == sorted(places) and "Did you mean size?" in text and "hidden-value" not in text
        assert plan["cluster_name"] and plan["cluster_name"] in text
    assert "c1 --> c2" in report and "class c0,c2 changes" in report and "class c2 error" in report
