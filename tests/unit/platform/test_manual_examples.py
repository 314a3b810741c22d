"""The manual's examples that no guide runs: each is checked against the code that would read it."""

import json
import re
import shlex
from configparser import ConfigParser
from dataclasses import replace
from importlib.metadata import packages_distributions

import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.slipway.k8s.plugins.filter.readiness import readiness
from ansible_collections.slipway.k8s.plugins.module_utils._secrets.fields import mask_diff, mask_fields
from ansible_collections.slipway.k8s.plugins.module_utils._secrets.redactor import Redactor
from ansible_collections.slipway.k8s.plugins.module_utils._secrets.rule import secrets_in
from ansible_collections.slipway.k8s.plugins.module_utils._trials.kinds import parse_kinds
from ansible_collections.slipway.k8s.plugins.modules import platform
from ansible_collections.slipway.k8s.plugins.plugin_utils._action.deps.lock_file import lock_text, parse_lock
from ansible_collections.slipway.k8s.plugins.plugin_utils._operator.trials.spec import parse_trial

from tests.support.manual import MANUAL, File, as_platform, blocks, code_blocks, files_and_commands
from tests.support.objects import config_map, deployment, secret
from tests.support.operator_trials import trial
from tests.support.rendering import PLACEHOLDER, render, rendered
from tools.collection import ROOT
from tools.reference import role_specs

#: Each YAML block of these pages is checked by a test that names the page, in this file or among the integration tests.
YAML_WITH_OWN_TEST = {
    "docs/tutorial.md",
    *(f"docs/guides/{name}.md" for name in ("awx", "fleets", "from-flux")),
    *(f"docs/reference/{name}.md" for name in ("connections", "permissions", "secrets", "trials")),
}


def takes(spec, options):
    return ArgumentSpecValidator(spec).validate(options).error_messages == []


def test_each_yaml_block_is_of_a_kind_that_a_test_checks():
    """A guide's files are run, and test_manual.py validates the platforms and the modules' tasks."""
    unchecked = []
    for page in sorted({str(path.relative_to(ROOT)) for path in MANUAL} - YAML_WITH_OWN_TEST):
        saved = [step.text for step in files_and_commands(page) if isinstance(step, File) and "guides" in page]
        for text in blocks(page, "yaml"):
            shown = next(yaml.safe_load_all(text))
            is_task = isinstance(shown, list) and any(key.startswith("slipway.k8s.") for key in shown[0])
            if not (text.partition("\n")[2] in saved or is_task or as_platform(shown)):
                unchecked.append((page, text))
    assert unchecked == []


def test_the_readmes_platform_is_that_of_the_demo():
    def outline(text):
        components = yaml.safe_load(text)["components"]
        before = [[], *([it["name"]] for it in components)]
        return {it["name"]: (it.get("needs", before[index]), it["manifests"]) for index, it in enumerate(components)}

    [shown] = blocks("README.md", "yaml")
    assert outline(shown) == outline((ROOT / "examples/demo/platform.yml").read_text())


def test_the_fleets_own_playbook_is_the_one_that_the_awx_jobs_run():
    [shown] = blocks("docs/guides/fleets.md", "yaml")
    assert shown in (ROOT / "examples/awx/install-approved.yml").read_text()


def test_the_variables_that_the_guides_save_last_are_valid():
    """No command follows these two files while they exist."""
    [variables] = map(yaml.safe_load, blocks("docs/guides/operator.md", "yaml"))
    assert takes(role_specs()["operator"]["options"], variables)
    settings = (ROOT / "docs/reference/variables.md").read_text().partition("## Operator settings")[2]
    assert all(f"| `{name}` |" in settings for name in variables["operator_settings"])
    [text] = (text for text in blocks("docs/guides/connecting.md", "yaml") if text.startswith("# group_vars"))
    assert takes(platform.TASK.argument_spec, yaml.safe_load(text)["slipway_connection"])


def test_the_module_defaults_name_the_action_group_and_its_options():
    [text] = blocks("docs/reference/connections.md", "yaml")
    [(group, options)] = yaml.safe_load(text)["module_defaults"].items()
    groups = yaml.safe_load((ROOT / "meta/runtime.yml").read_text())["action_groups"]
    assert group.removeprefix("group/slipway.k8s.") in groups and takes(platform.TASK.argument_spec, options)


def test_the_lock_file_is_read_and_written_back_whole():
    [text] = blocks("docs/reference/lock-file.md", "text")
    assert lock_text(parse_lock(text.encode(), "platform.lock")).partition("\n")[2] == text


def test_the_lines_of_a_wait_are_those_of_a_deployment_that_comes_up():
    def line(ready):
        counts = {"replicas": 2, "updatedReplicas": 2, "readyReplicas": ready, "availableReplicas": ready}
        conditions = [{"type": "Available", "status": str(ready == 2)}]
        verdict = readiness({**deployment("web", "shop", 2), "status": {**counts, "conditions": conditions}})
        return f"web: Deployment shop/web: {'ready, ' if verdict['state'] == 'ready' else ''}{verdict['message']}\n"

    assert blocks("docs/reference/readiness.md", "text") == [line(1) + line(2)]


def test_each_setting_of_a_trial_is_valid_and_has_an_effect():
    def parsed(text):
        spec = parse_trial(trial("a", "b", metric="accuracy", **yaml.safe_load(text)), parse_kinds("Job", ""))
        return replace(spec, success=vars(spec.success), failure=vars(spec.failure))

    collectors, *others = blocks("docs/reference/trials.md", "yaml")
    usual = parsed("{}")
    assert parsed("{}") == usual and others
    assert [text for text in [*collectors.splitlines(), *others] if parsed(text) == usual] == []


def test_the_examples_of_masking():
    page = "docs/reference/secrets.md"
    [diff], [text, _template] = blocks(page, "diff"), blocks(page, "text")
    [vaulted] = (block for block in blocks(page, "yaml") if "{{" not in block)

    def side(left_out):
        return yaml.safe_load("\n".join(line[1:] for line in diff.splitlines() if line[0] != left_out))

    def with_password(shown, password):
        return json.loads(re.sub(r"\*{8}( \(changed\))?", password, json.dumps(shown)))

    before, after = side("+"), side("-")
    assert mask_diff(with_password(before, "first"), with_password(after, "second"), Redactor()) == (before, after)
    setting = {"dsn": text.strip()}
    assert mask_fields(with_password(setting, "swordfish"), Redactor()) == setting
    assert list(secrets_in(yaml.safe_load(vaulted))) == re.findall(r": (\S+) +# masked", vaulted) != []


def test_the_templates_that_derive_from_a_secret(tmp_path):
    [text] = (block for block in blocks("docs/reference/secrets.md", "yaml") if "{{ db_password" in block)
    settings = config_map("settings", data=yaml.safe_load(text))
    login = secret("login", login="{{ vault_login }}")  # this makes it a known secret, as the vault would
    definition = {"name": "p", "components": [{"name": "c", "definitions": [settings, login]}]}
    variables = {"db_password": "Kx92mQ7p-swordfish", "vault_login": "operator:Zebra-crossing-77", "region": "east"}
    data = rendered(render(tmp_path, definition, variables=variables))["ConfigMap", "settings"]["data"]
    hidden = {key for key, value in data.items() if value == PLACEHOLDER}
    assert hidden == set(re.findall(r"^(\w+):.*# masked", text, re.MULTILINE)) != set()


@pytest.mark.parametrize("value", [None, "", "set"])
def test_the_recipe_for_a_required_variable_fails_unless_that_has_a_value(tmp_path, monkeypatch, value):
    pages = ((ROOT / f"docs/guides/{name}.md").read_text() for name in ("from-helmfile", "pull-requests"))
    [recipe] = {re.search(r"`(lookup\('env', 'NAME'\).*?)`", page)[1] for page in pages}
    monkeypatch.delenv("NAME", raising=False) if value is None else monkeypatch.setenv("NAME", value)
    files = {"a.yaml.j2": f"{{apiVersion: v1, kind: ConfigMap, metadata: {{name: 'a{{{{ {recipe} }}}}'}}}}"}
    result = render(tmp_path, {"name": "p", "components": [{"name": "c", "manifests": ["a.yaml.j2"]}]}, files)
    assert (result["failed"], "NAME is empty" in json.dumps(result)) == (not value, not value), result


def test_the_operators_query_names_a_metric_and_its_labels():
    [text] = blocks("docs/reference/operator.md", "text")
    labels, metric = re.fullmatch(r"sum by \((.*)\) \((\w+)\)\n", text).groups()
    code = "".join(path.read_text() for path in ROOT.glob("plugins/plugin_utils/_operator/**/*.py"))
    [declared] = re.findall(rf'"{metric}",[^)]*\)', code)
    assert all(f'"{label}"' in declared for label in labels.split(", "))


def test_the_labels_of_the_mac_pool_are_those_that_the_operator_goes_by():
    [text] = blocks("docs/reference/operator.md", "sh")
    template = (ROOT / "roles/operator/templates/webhooks.yaml.j2").read_text()
    key, values = re.search(r"key: (mutate.*?), operator: In, values: \[(.*)\]", template).groups()
    labels = dict(re.findall(r"(\S+\.io)=(\w+)", text))
    assert list(labels) == [key.replace("{{ resource }}", kind) for kind in ("pods", "virtualmachines")]
    assert set(labels.values()) <= set(values.split(", "))
    claims = (ROOT / "plugins/plugin_utils/_operator/macpool/claims.py").read_text()
    assert 'MARK = "{}"'.format(re.search(r" -l (\S+)", text)[1]) in claims


def shell_lines(pattern):
    lines = (line for page in MANUAL for kind, text in code_blocks(page) if kind == "sh" for line in text.splitlines())
    return [found.groups() for line in lines if (found := re.search(pattern, line))]


@pytest.mark.parametrize(("module", "rest"), shell_lines(r"python -m (\S+)(.*)"))
def test_a_python_module_that_a_command_starts_has_its_flags(module, rest):
    path = ROOT / module.removeprefix("ansible_collections.slipway.k8s.").replace(".", "/")
    source = (path / "__main__.py" if path.is_dir() else path.with_suffix(".py")).read_text()
    flags = [word for word in shlex.split(rest, comments=True) if re.match(r"--\w", word)]
    assert [flag for flag in flags if f'"{flag}"' not in source] == []


def test_the_files_that_commands_take_from_the_checkout_exist():
    names = [name for (name,) in shell_lines(r"(?:kubectl apply -f|podman build --file) (\S+)")]
    assert names and [name for name in names if not (ROOT / name).is_file()] == []


def test_the_image_that_the_guide_builds_is_the_one_that_it_pushes_and_installs():
    patterns = (r"podman build .*--tag (\S+) \.$", r"podman push (\S+)$", r"-e operator_image=(\S+)$")
    built, pushed, installed = (shell_lines(pattern) for pattern in patterns)
    assert built == pushed == installed != []


def test_the_package_that_a_rehearsal_needs_is_the_one_that_the_guide_installs():
    [text] = (block for block in blocks("docs/guides/rehearsing.md", "sh") if block.startswith("pip install"))
    assert text.split()[-1] in packages_distributions()["rattler"]


def test_the_picture_of_the_packages_has_the_layers_that_lint_enforces():
    [picture] = (block for block in blocks("docs/architecture.md", "text") if "_client" in block)
    drawn = [names for line in picture.splitlines() if (names := re.findall(r"\b_\w+", line))]
    contracts = ConfigParser()
    contracts.read(ROOT / ".importlinter")
    folders = {path.parent.name for path in ROOT.glob("plugins/module_utils/*/__init__.py")}
    layers = contracts["importlinter:contract:shared"]["layers"].splitlines()
    enforced = ([name for name in line.split(" | ") if name in folders] for line in layers)
    assert drawn == list(filter(None, enforced))
