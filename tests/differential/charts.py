"""Small random charts with unusual features."""

import json
from dataclasses import dataclass, field

from tests.support.objects import config_map, job, manifest, pod_spec, secret
from tests.support.widgets import Widgets

#: Stands for the player's namespace, where a name must differ between the players.
PLAYER = "the-player"
SHIPPED = Widgets(f"shipped.{PLAYER}.test", conditions=False)
TEMPLATED = Widgets(f"templated.{PLAYER}.test", conditions=False)
EVENTS = [f"{when}-{action}" for action in ("install", "upgrade", "rollback", "delete") for when in ("pre", "post")]

_EDITION = "e{{ .Values.edition }}"
_WEIGHTS = [None, None, None, "0", "1", "1", "-1", "+2", "010", "9", " 3", "1.5", "heavy", "9" * 19]
_POLICIES = [
    *[None] * 4,
    "before-hook-creation",
    "hook-succeeded",
    "hook-succeeded,hook-failed",
    "before-hook-creation,hook-succeeded",
    "Before-Hook-Creation, Hook-Failed",
    "before-hook-creation,unheard-of",
]
_MAIN = f"""apiVersion: v1
kind: ConfigMap
metadata:
  name: main
  labels: {{edition: overruled, edition: {_EDITION}}}
  # annotations:
  #   helm.sh/hook: test
data:
  odd: "{{{{ toJson .Values.odd | b64enc }}}}"
  text: {{{{ .Values.text | quote }}}}
"""
#: Further keys of the ConfigMap `main`.
_LINES = [
    'event: "{{ .Release.IsInstall }} {{ .Release.IsUpgrade }}"',
    'revision: "{{ .Release.Revision }}"',
    'found: {{ (lookup "v1" "ConfigMap" .Release.Namespace "outside").data.key }}',
    'absent: "{{ len (lookup "v1" "Secret" .Release.Namespace "absent") }}"',
    'types: "{{ range .Values.odd }}{{ kindOf . }} {{ end }}"',
    "rules: |\n    helm.sh/hook: test\n    ---\n    last",
    """file: '{{ .Files.Get "files/motto" }}'""",
    'count: "{{ keys .Values.odd | len }}"',
]


@dataclass(frozen=True)
class Hook:
    """`kind` may be a List, whose items are a ConfigMap and a Secret."""

    name: str
    kind: str
    events: tuple
    annotations: dict
    path: str

    @property
    def can_fail(self):
        return self.kind in ("Pod", "Job") and bool(self.events)

    def document(self):
        outcome = f"{{{{ if eq .Values.global.fail `{self.name}` }}}}Failed{{{{ else }}}}Succeeded{{{{ end }}}}"
        labels = {"role": "hook", "outcome": outcome, "edition": "e{{ .Values.global.edition }}"}
        if self.kind == "List":
            items = [manifest("v1", kind, f"{self.name}-item", labels=labels) for kind in ("Secret", "ConfigMap")]
            return {"apiVersion": "v1", "kind": "List", "metadata": {"annotations": self.annotations}, "items": items}
        body = manifest("v1", self.kind, self.name, labels=labels, annotations=self.annotations)
        if self.kind == "Pod":
            body["spec"] = {**pod_spec(), "restartPolicy": "Never"}
        elif self.kind == "Job":
            body |= {"apiVersion": "batch/v1", "spec": job(self.name)["spec"]}
            body["spec"]["template"]["metadata"] = {"labels": {"outcome": outcome}}
        return body


@dataclass
class Chart:
    """What stays the same through a history. Each edition of the chart has some of its hooks and optional objects."""

    hooks: list = field(default_factory=list)
    optional: dict = field(default_factory=dict)
    lasting: dict = field(default_factory=dict)
    dependencies: list = field(default_factory=list)
    has_crds_folder: bool = False

    def files(self, rng, edition):
        """An edition's files by path, and its hooks."""
        description = {"apiVersion": "v2", "name": "app", "version": f"{edition}.0.0"}
        lines = [f"  {line}\n" for line in _LINES if rng.random() < 0.4]
        files = {
            "Chart.yaml": json.dumps({**description, "dependencies": self.dependencies}),
            "values.yaml": "odd: {default: 1, nested: {a: 1, b: 2}}\ntext: plain\n",
            "files/motto": "{{ not a template }}",
            "templates/main.yaml": _MAIN + "".join(lines),
            "templates/NOTES.txt": f"This is {_EDITION}.",
            **self.lasting,
            **{path: text for path, text in self.optional.items() if rng.random() < 0.7},
        }
        if self.has_crds_folder:
            files["crds/widgets.yaml"] = json.dumps(_labelled(SHIPPED.crd(), f"e{edition}"))
        hooks = [hook for hook in self.hooks if rng.random() < 0.9]
        for hook in hooks:
            files[hook.path] = f"{files.get(hook.path, '')}---\n{json.dumps(hook.document())}\n"
        return files, hooks


def random_chart(rng):
    chart, hook_paths = Chart(optional=_optional_objects(rng)), ["templates/hooks.yaml", "templates/a-hook.yaml"]
    if rng.random() < 0.4:
        hook_paths.append(f"{_add_subcharts(rng, chart)}/templates/hooks.yaml")
    if rng.random() < 0.15:
        chart.has_crds_folder = True
        chart.lasting["crds/README.md"] = "Not a manifest: ["
        chart.lasting["templates/widget.yaml"] = json.dumps(SHIPPED.instance("widget", spec={"edition": _EDITION}))
    if rng.random() < 0.15:
        chart.lasting["templates/crd.yaml"] = json.dumps(_labelled(TEMPLATED.crd(), _EDITION))
    # Few names, so that hooks of different kinds share one.
    kinds = ("ConfigMap", "ConfigMap", "Secret", "ServiceAccount", "Pod", "Pod", "Pod", "Job", "List")
    identities = {(rng.choice(("a", "b", "b-2", "c")), rng.choice(kinds)) for _ in range(rng.randint(1, 5))}
    chart.hooks = [_random_hook(rng, name, kind, rng.choice(hook_paths)) for name, kind in sorted(identities)]
    rng.shuffle(chart.hooks)
    return chart


def _random_hook(rng, name, kind, path):
    events = {*rng.sample(EVENTS[:4], rng.randint(1, 2)), *rng.sample(EVENTS, rng.randint(0, 2))}
    words = [rng.choice((event, event, event, event.title(), f" {event}")) for event in sorted(events)]
    if (odd := rng.choice([None] * 10 + ["test", "test-success", "crd-install"])) is not None:
        words.append(odd)
    annotations = {
        "helm.sh/hook": ",".join(words),
        "helm.sh/hook-weight": rng.choice(_WEIGHTS),
        "helm.sh/hook-delete-policy": rng.choice(_POLICIES),
    }
    annotations = {key: text for key, text in annotations.items() if text is not None}
    # Helm drops a hook that has an event which it does not know.
    return Hook(f"hook-{name}", kind, () if odd == "crd-install" else tuple(sorted(events)), annotations, path)


def _optional_objects(rng):
    def data():
        return {"edition": _EDITION}

    in_disguise = config_map("no-hook", data=data(), annotations={"helm.sh/hook": "post-delete"})
    items = [config_map("item", data=data()), in_disguise][: rng.randint(1, 2)]
    policy = {"helm.sh/resource-policy": "keep"}
    documents = {
        "list": json.dumps({"apiVersion": "v1", "kind": "List", "items": items}),
        "secret": json.dumps(secret("plain", edition=_EDITION)),
        "several": f"---\n# nothing\n---\n{json.dumps(config_map('one'))}\n--- \n{json.dumps(config_map('two'))}\n---",
        "kept": json.dumps(config_map("kept", data=data(), annotations=policy)),
        "test": json.dumps(config_map("probe", annotations={"helm.sh/hook": "test"})),
        "_partial": json.dumps(config_map("never")),
    }
    return {f"templates/{name}.yaml": text for name, text in documents.items() if rng.random() < 0.4}


def _add_subcharts(rng, chart):
    """Returns the folder of one that is always enabled."""
    folder = f"charts/{rng.choice(('always', 'another-name'))}"
    for path, name in ((folder, "always"), ("charts/switched", "switched")):
        own = config_map("of-{{ .Chart.Name }}", data={"colour": "{{ .Values.colour }} {{ .Values.global.edition }}"})
        chart.lasting |= {
            f"{path}/Chart.yaml": json.dumps({"apiVersion": "v2", "name": name, "version": "1.0.0"}),
            f"{path}/values.yaml": "colour: red\n",
            f"{path}/templates/own.yaml": json.dumps(own),
        }
    chart.dependencies = [
        {"name": "always", "version": "1.0.0"},
        {"name": "switched", "version": "1.0.0", "alias": "extra", "condition": "extra.enabled"},
    ]
    return folder


def _labelled(crd, edition):
    return {**crd, "metadata": {**crd["metadata"], "labels": {"edition": edition}}}
