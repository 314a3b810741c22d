"""The canonical form and the checks of a spec."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._argocd.managed import prepare, same_spec
from ansible_collections.slipway.k8s.plugins.module_utils._argocd.rules.application_spec import canonical
from ansible_collections.slipway.k8s.plugins.module_utils._argocd.validation import doubts, unfamiliar_fields
from ansible_collections.slipway.k8s.plugins.module_utils._errors import InputError

from tests.support.argocd import (
    HERE,
    REFRESH,
    REPOSITORY,
    application,
    application_set,
    crds,
    project,
    small_crds,
    spec,
)

SOURCE = spec()["source"]


def source(**more):
    return {"source": {**SOURCE, **more}}


def policy(**given):
    return {"syncPolicy": given}


def same(one, other):
    return same_spec({"spec": spec(**one)}, {"spec": spec(**other)})


@pytest.mark.parametrize(
    ("declared", "stored"),
    [
        ({"project": ""}, {"project": "default"}),
        (source(directory={"recurse": False}), {}),
        (source(directory={"recurse": True}), source(directory={"recurse": True, "jsonnet": {}})),
        (source(helm={"values": "", "parameters": [], "skipCrds": False, "valuesObject": {}}), {}),
        (source(kustomize={"forceCommonLabels": True, "labelWithoutSelector": True, "commonLabels": {}}), {}),
        (
            source(helm={"parameters": [{"name": "a", "value": "", "forceString": False}]}),
            source(helm={"parameters": [{"name": "a"}]}),
        ),
        (source(helm={"valuesObject": {"a": 1.0}}), source(helm={"valuesObject": {"a": 1}})),
        (source(fromNewerArgo={"flag": False}), {}),
        ({"sources": [{**SOURCE, "directory": {}}]}, {"sources": [SOURCE]}),
        ({"sources": [], "info": [], "ignoreDifferences": None}, {}),
        ({"ignoreDifferences": [{"group": "", "kind": "Secret"}]}, {"ignoreDifferences": [{"kind": "Secret"}]}),
        (policy(syncOptions=[], automated=None), {}),
        (policy(automated={"prune": False, "selfHeal": False, "allowEmpty": False}), policy(automated={})),
        (policy(retry={"limit": 0}), policy(retry={})),
    ],
)
def test_what_argo_cd_drops_is_no_difference(declared, stored):
    assert same(declared, stored)
    assert canonical(canonical(spec(**declared))) == canonical(spec(**declared))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (policy(automated={}), {}),
        (policy(automated={"enabled": False}), policy(automated={})),
        (policy(retry={}), {}),
        (policy(managedNamespaceMetadata={}), {}),
        (policy(managedNamespaceMetadata={"labels": {"a": ""}}), policy(managedNamespaceMetadata={})),
        (policy(syncOptions=["A=1", "B=1"]), policy(syncOptions=["B=1", "A=1"])),
        ({"revisionHistoryLimit": 0}, {}),
        (source(plugin={}), {}),
        *[
            (source(plugin={"parameters": [{"name": "a", key: empty}]}), source(plugin={"parameters": [{"name": "a"}]}))
            for key, empty in (("string", ""), ("array", []), ("map", {}))
        ],
        *[(source(helm={"valuesObject": {"a": empty}}), {}) for empty in (None, False, 0, "", [], {})],
        (source(helm={"valuesObject": {"a": True}}), source(helm={"valuesObject": {"a": 1}})),
        (source(helm={"values": "a: 1", "valuesObject": {}}), source(helm={"values": "a: 1"})),
        (source(kustomize={"commonLabels": {"a": ""}}), {}),
        (source(kustomize={"namePrefix": "a", "forceCommonLabels": True}), source(kustomize={"namePrefix": "a"})),
        (source(directory={"recurse": False, "include": "*.yaml"}), {}),
        (source(fromNewerArgo=True), {}),
    ],
)
def test_what_carries_meaning_is_a_difference(one, other):
    assert not same(one, other)


def test_required_fields_survive_although_empty():
    given = spec(info=[{"name": "a", "value": ""}], **source(kustomize={"replicas": [{"name": "web", "count": 0}]}))
    assert canonical(given) == given


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"destination": {"server": HERE, "name": "edge"}}, "spec.destination has both server and name"),
        ({"destination": {"namespace": "a", "server": ""}}, "spec.destination needs server or name"),
        ({"destination": {"sever": HERE}}, "spec.destination.sever is not a known field"),
        ({"source": None}, "spec needs source, sources or sourceHydrator"),
        ({"source": {"repoURL": REPOSITORY, "chart": "c"}}, "spec.source.targetRevision is required for a chart"),
        ({"source": {"repoURL": REPOSITORY, "ref": "r"}}, "spec.source needs path or chart"),
        ({"sources": [SOURCE, {"chart": "c", "targetRevision": "1"}]}, "spec.sources[1].repoURL is required"),
        ({"sources": [{**SOURCE, "name": "a"}] * 2}, "the name 'a' more than once"),
        ({"sources": SOURCE}, "spec.sources must be a list"),
        ({"sources": [None]}, "spec.sources[0] must be a mapping"),
        ({"sourceHydrator": {"drySource": SOURCE}}, "spec.sourceHydrator.syncSource.targetBranch is required"),
        (source(targetRevision=1.10), "spec.source.targetRevision must be text; put it in quotes"),
        (source(helm={"parameters": [{"name": "a", "value": False}]}), "parameters[0].value must be text"),
        (source(helm={"valuesFiles": ["a"]}), "unknown field spec.source.helm.valuesFiles; did you mean 'valueFiles'"),
        (policy(automated=True), "spec.syncPolicy.automated must be a mapping"),
        (policy(automated={"prune": "false"}), "automated.prune must be true or false"),
    ],
)
def test_a_mistake_is_refused_by_its_field(change, words):
    with pytest.raises(InputError) as caught:
        prepare(application("shop", "argocd", spec(**change)), "root.yaml:3")
    assert str(caught.value).startswith("root.yaml:3: Application shop: ")
    assert words in str(caught.value)


def test_preparing_leaves_out_what_the_controller_consumes_and_keeps_what_is_unfamiliar():
    given = application("shop", "argocd", spec(brandNew=False, **source(directory={})), annotations={REFRESH: "hard"})
    expected = application("shop", "argocd", spec(brandNew=False))
    assert prepare({**given, "operation": {"sync": {}}, "status": {}}, "here") == expected
    for other in (project("a", "argocd"), {**given, "apiVersion": "app.k8s.io/v1beta1"}):
        assert prepare(other, "here") is other


def test_doubtful_specs_bring_warnings():
    assert doubts(spec()) == []
    assert doubts(spec(sources=[SOURCE])) == ["Argo CD ignores spec.source, because spec.sources is set"]
    assert "directory and helm" in doubts(spec(**source(directory={"recurse": True}, helm={"version": "v3"})))[0]


def test_every_field_of_the_published_crd_is_known_with_its_type(shared_data):
    if crds() == small_crds():
        pytest.skip("needs the published CRD")

    def example(schema):
        if schema.get("type") == "array":
            return [example(schema["items"])]
        if "properties" in schema:
            return {name: example(inner) for name, inner in schema["properties"].items()}
        return {"string": "a", "boolean": True, "object": {"a": "a"}}.get(schema.get("type"), 1)

    everything = example(crds()[0]["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"])
    assert unfamiliar_fields(everything) == {}
    del everything["destination"]["name"]
    assert prepare(application("a", "argocd", everything), "here")["spec"] == everything


EMPTY = {"template": {"metadata": {}, "spec": {"destination": {}, "project": ""}}}
OWN = {"template": {"metadata": {"name": "x"}, "spec": {"destination": {}, "project": "p"}}}
NESTED = {"merge": {"generators": [{"list": {"elements": []}}]}}


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ({"list": {"elements": [{"exclude": False}]}}, {"list": {"elements": [{"exclude": False}], **EMPTY}}),
        ({"list": OWN, "selector": {}}, {"list": OWN, "selector": {}}),
        ({"clusters": {}}, {"clusters": {"selector": {}, **EMPTY}}),
        ({"git": {"files": [{"path": "a", "exclude": False}]}}, {"git": {"files": [{"path": "a"}], **EMPTY}}),
        (
            {"matrix": {"generators": [{"git": {}}, NESTED]}},
            {"matrix": {"generators": [{"git": EMPTY}, NESTED], **EMPTY}},
        ),
        ({"list": "wrong", "newer": {}}, {"list": "wrong", "newer": {}}),
        ("wrong", "wrong"),
    ],
)
def test_a_generator_is_sent_as_the_controller_would_write_it_back(given, sent):
    prepared = prepare(application_set("set", "argocd", [], generators=[given]), "here")
    assert prepared["spec"]["generators"] == [sent]
    assert prepare(prepared, "here") == prepared


@pytest.mark.parametrize(("more", "automated"), [({}, {}), ({"templatePatch": "spec: {}"}, {"prune": False})])
def test_a_sets_template_loses_its_defaults_unless_a_patch_builds_on_it(more, automated):
    template = {"metadata": {"name": "a"}, "spec": spec(syncPolicy={"automated": {"prune": False}})}
    sent = prepare(application_set("set", "argocd", [], template=template, goTemplate=False, **more), "here")["spec"]
    assert sent["template"]["spec"]["syncPolicy"] == {"automated": automated}
    assert "goTemplate" not in sent
