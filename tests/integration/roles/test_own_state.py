"""Runs nest, loop and follow each other, and each has its own options, result and artifacts."""

import pytest

from tests.support.ansible import run_playbook
from tests.support.projects import artifacts, failure, note, rescued, role, step

OUTPUT = {"kind": "ConfigMap", "path": "data.key"}


def test_runs_nest_three_deep_and_each_goes_on(project):
    def level(word, tasks):
        first = step(f"{word}1", {"key": word}, after_ready=tasks, outputs={"own": {**OUTPUT, "name": f"{word}1"}})
        return project.platform(word, first, step(f"{word}2"))

    seen = "[slipway_platform, slipway_component, slipway_outputs.own]"
    inner = project.platform("c", step("c", {"key": "{{ slipway_outputs.own }}"}))
    project.write(
        {
            "a.yml": level("a", "in-a.yml"),
            "b.yml": level("b", "in-b.yml"),
            "in-a.yml": [role("install", install_platform_file="b.yml"), note("a", seen)],
            "in-b.yml": [role("install", install_platform=inner), note("b", seen), note("c", "install_result.name")],
        }
    )
    run = project.run("install", platform_file="a.yml")
    assert set(project.maps()) == {"a1", "a2", "b1", "b2", "c"} and project.maps()["c"] == {"key": "b"}
    assert [run.tasks[word]["msg"] for word in "ab"] == [[project.name(word), f"{word}1", word] for word in "ab"]
    assert run.tasks["c"]["msg"] == project.name("c")
    assert artifacts(run)["slipway"]["localhost"]["components"] == {"a1": "ready", "a2": "ready"}
    assert artifacts(run)[f"slipway_platform_{project.unique}_c"]["localhost"]["result"] == "succeeded"
    assert "already in use" not in run.output


def test_a_nested_run_takes_the_task_files_options_and_none_of_the_outer_runs(project):
    def inner(word):
        return project.platform(word, step(f"{word}1", needs=[]), step(f"{word}2", needs=[]))

    imported = {"ansible.builtin.import_role": {"name": "slipway.k8s.install"}}
    tasks = [
        role("install", install_platform=inner("all")),
        {"block": [{**imported, "vars": {"install_platform": inner("block")}}], "vars": {"install_only": ["block2"]}},
        {"ansible.builtin.set_fact": {"install_platform": inner("fact"), "install_description": "by a fact"}},
        role("install"),
    ]
    outer = project.platform("outer", step("a", after_ready="tasks.yml"), step("b"), step("left-out"))
    project.write({"platform.yml": outer, "tasks.yml": tasks})
    outer_run = role("install", install_platform_file="platform.yml", install_only=["a", "b"])
    run = project.run([outer_run, note("outer", "install_result.name")])
    assert set(project.maps()) == {"a", "b", "all1", "all2", "block2", "fact1", "fact2"}
    assert run.tasks["outer"]["msg"] == project.name("outer")


def test_a_nested_run_refuses_an_extra_variable_and_fails_the_outer_run(project, api):
    project.write(
        {
            "platform.yml": project.platform("outer", step("a", after_ready="tasks.yml"), step("b")),
            "tasks.yml": [role("install", install_platform=project.platform("inner"))],
        }
    )
    run = project.run("install", rc=2, platform_file="platform.yml", install_only="a,b")
    assert "the extra variable `install_only`" in run.output and set(project.maps()) == {"a"}
    assert artifacts(run)["slipway"]["localhost"]["components"] == {"a": "failed", "b": "not_started"}
    assert api.get("coordination.k8s.io/v1", "Lease", f"slipway.{project.name('outer')}", "kube-system") is None

    project.run("install", platform_file="platform.yml", install_only="", install_prune="true")  # as from a survey
    assert set(project.maps()) == {"a", "b", "inner"}


def test_a_nested_run_never_takes_the_outer_runs_cluster_for_the_one_that_it_names(project, sandbox):
    here, elsewhere = {"kubeconfig": str(sandbox.kubeconfig)}, {"kubeconfig": str(sandbox.kubeconfig), "context": "far"}
    inner = {"install_platform": project.platform("inner"), "slipway_connection": elsewhere}
    imported = {"ansible.builtin.import_role": {"name": "slipway.k8s.install"}, "vars": inner}
    project.write({"platform.yml": project.platform("a", step("a", after_ready="t.yml")), "t.yml": [imported]})
    run = project.run([role("install", install_platform_file="platform.yml", slipway_connection=here)], rc=2)
    assert "far" in next(result["msg"] for result in run.results if result["failed"])
    run = project.run("install", rc=2, platform_file="platform.yml", slipway_connection=here)
    assert "the extra variable `slipway_connection`" in run.output and set(project.maps()) == {"a"}


def test_each_host_pauses_and_goes_on_with_its_own_platform_also_when_delegated(project):
    parts = [step("{{ inventory_hostname }}" + number, after_ready="t.yml") for number in "12"]
    seen = {"ansible.builtin.shell": "echo {{ inventory_hostname }} {{ slipway_platform }} >> seen"}
    imported = {"ansible.builtin.import_role": {"name": "slipway.k8s.install"}, "delegate_to": "localhost"}
    play = {"hosts": "all", "gather_facts": False, "vars": {"install_platform_file": "p.yml"}, "tasks": [imported]}
    hosts = {"vars": {"ansible_ssh_executable": "/bin/false"}, "hosts": {"x": {}, "y": {}}}
    definition = project.platform("{{ inventory_hostname }}", *parts)
    project.write({"p.yml": definition, "t.yml": [seen], "site.yml": [play], "hosts.yml": {"all": hosts}})
    run = project.run("site.yml", "-i", "hosts.yml")
    assert set(project.maps()) == {"x1", "x2", "y1", "y2"}
    lines = sorted((project.folder / "seen").read_text().splitlines())
    assert lines == [f"{host} {project.name(host)}" for host in "xxyy"]
    assert {host: it["platform"] for host, it in artifacts(run)["slipway"].items()} == {
        it: project.name(it) for it in "xy"
    }


def test_a_teardown_nests_in_a_teardown(project):
    outer = project.platform("outer", step("a"), step("b", before_delete="tasks.yml"))
    project.write({"platform.yml": outer, "tasks.yml": [role("teardown", teardown_name=project.name("inner"))]})
    project.run([role("install", install_platform=project.platform("inner")), role("install", install_platform=outer)])
    project.run("teardown", platform_file="platform.yml")
    assert project.maps() == {}


def test_runs_in_a_loop_pause_and_publish_each_for_itself(project):
    for word in "ab":
        project.write({f"{word}.yml": project.platform(word, step(f"{word}1", after_ready="t.yml"), step(f"{word}2"))})
    project.write({"t.yml": [{"ansible.builtin.debug": {}}]})
    run = project.run([{**role("install", install_platform_file="{{ item }}.yml"), "loop": ["a", "b"]}])
    assert set(project.maps()) == {"a1", "a2", "b1", "b2"}
    assert artifacts(run)["slipway"]["localhost"]["components"] == {"b1": "ready", "b2": "ready"}


def test_a_run_can_use_the_result_of_the_one_before_it(project):
    first = project.platform("a", step("a", outputs={"key": {**OUTPUT, "name": "a"}}))
    second = project.platform("b", step("b", {"key": "{{ install_result.outputs.key }}!"}, after_ready="t.yml"))
    project.write({"t.yml": [role("install", install_platform=project.platform("c"))]})
    project.run([role("install", install_platform=first), role("install", install_platform=second)])
    assert project.maps()["b"] == {"key": "value!"}


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"install_platform_file": "broken.yml"}, "'misspelt' is undefined"),
        ({"install_platform": {"name": "{{ the_name }}", "components": "{{ misspelt }}"}}, "'misspelt' is undefined"),
        ({"install_platform": {"name": "{{ the_name }}"}, "install_extra_components": [3]}, "install_extra_components"),
    ],
    ids=["in a file", "in a variable", "a wrong type"],
)
def test_a_run_that_fails_before_it_starts_leaves_no_earlier_success(project, variables, words):
    project.write({"broken.yml": project.platform("a", step("{{ misspelt }}"))})
    broken = rescued(role("install", **variables), note("seen", "install_result"))
    run = project.run([role("install", install_platform=project.platform("a")), broken], the_name=project.name("a"))
    seen = run.tasks["seen"]["msg"]
    assert seen["failed"] and words in seen["msg"]
    summary = {"localhost": {"platform": project.name("a"), "result": "failed"}}
    assert artifacts(run) == {"slipway": summary, f"slipway_platform_{project.unique}_a": summary}


def test_an_unreachable_host_publishes_a_failure(project, tmp_path):
    ssh = tmp_path / "ssh"
    ssh.write_text("#!/bin/sh\necho 'no route to host' >&2; exit 255\n")
    ssh.chmod(0o755)
    far = role(
        "install", install_platform=project.platform("b"), ansible_connection="ssh", ansible_ssh_executable=str(ssh)
    )
    first = role("install", install_platform=project.platform("a"))
    assert artifacts(project.run([first, far], rc=4))["slipway"] == {"localhost": {"result": "failed"}}
    run = project.run([{"block": [far], "ignore_unreachable": True}, note("seen", "install_result.summary.result")])
    assert run.tasks["seen"]["msg"] == "failed"


def test_the_operator_and_gitops_leave_the_platform_of_an_extra_variable_alone(project):
    project.write({"platform.yml": project.platform("shop")})
    project.run("install", platform_file="platform.yml")
    aimed = {"teardown_name": project.name("shop"), "teardown_platform_file": "platform.yml"}
    tasks = [
        role("operator", operator_state="absent"),
        role("gitops", gitops_state="absent", gitops_name=project.name("gitops")),
        note("names", "[operator_result.name, gitops_result.name, teardown_result.name]"),
    ]
    run = project.run(tasks, **aimed)
    assert run.tasks["names"]["msg"] == ["slipway-operator", project.name("gitops"), project.name("gitops")]
    assert set(project.maps()) == {"shop"}


def test_the_operator_is_planned_whole_whatever_the_install_variables_say(project):
    project.write({"platform.yml": project.platform("shop")})
    run = project.run("operator", "--check", install_platform_file="platform.yml", install_only="shop")
    assert artifacts(run)["slipway"]["localhost"]["components"]["operator"] == "planned"


def test_an_operator_run_that_is_refused_has_a_failed_result(project):
    removal = role("operator", operator_state="absent")
    refused = rescued(role("operator", operator_replicas=0), note("seen", "operator_result.summary.result"))
    assert project.run([removal, refused]).tasks["seen"]["msg"] == "failed"


def test_an_extra_variable_cannot_stand_in_for_a_result(sandbox, project):
    forged = {"install_result": {"summary": {"result": "succeeded"}}}
    run = run_playbook(sandbox, "install", {"platform_file": "missing.yml", **forged})
    assert run.rc == 2 and "missing.yml does not exist" in failure(run)["msg"]
