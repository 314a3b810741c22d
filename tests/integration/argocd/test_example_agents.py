"""examples/agents, with a managed and an autonomous agent."""

from tests.support.ansible import ROOT, run_playbook
from tests.support.argocd import API, application, project, spec, workload
from tests.support.argocd_agent import Agent
from tests.support.argocd_controller import ArgoCD
from tests.support.waiting import eventually


def test_deploy_and_remove(api, sandbox, argo, live, home):
    store, factory, plant = (api.create_namespace() for _each in range(3))
    api.create(project("default", plant))

    def play(name, **more):
        agents = {"managed_agents": [store], "autonomous_agents": [factory], "till_namespace": home}
        return run_playbook(sandbox, ROOT / f"examples/agents/{name}.yml", agents | more)

    with ArgoCD(api, plant) as other, Agent(api, store, home), Agent(api, factory, plant, autonomous=True):
        for controller in (argo, other):
            controller.push("deploy", [workload("web")])
        api.create(application("till", plant, spec("deploy", to=plant)))
        eventually(lambda: api.get(API, "Application", "till", factory))

        deployed = play("deploy")
        assert deployed.rc == 0, deployed.output
        assert all(deployed.tasks["Report"]["msg"][it].startswith("Synced, Healthy") for it in (store, factory))
        assert all(api.get("v1", "ConfigMap", "web", it) for it in (home, plant))

        removed = play("remove", managed_agents=[store, factory])
        assert (bool(removed.rc), f"the autonomous agent {factory}" in removed.output) == (True, True)
        assert (api.get(API, "Application", "till", store), live("till"), live("web", "ConfigMap")) == (None,) * 3
        assert api.get(API, "Application", "till", factory)
