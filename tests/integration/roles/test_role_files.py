"""Inside a role, that role's files come first, and templates render as for the module `template`."""

import pytest
import yaml

from tests.support.objects import config_map
from tests.support.platforms import fails, install_file, succeeds
from tests.support.projects import failure, role, step

MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata:\n"


def test_each_role_installs_its_own_platform_with_its_own_templates_and_tasks(project):
    for word, file in (("one", "platform.yml"), ("two", "{{ role_path }}/files/platform.yml")):
        part = {"name": word, "manifests": ["map.yaml.j2"], "after_ready": "run.yml"}
        project.write(
            {
                f"roles/{word}/tasks/main.yml": [role("install", install_platform_file=file)],
                f"roles/{word}/tasks/run.yml": [{"ansible.builtin.template": {"src": "part.j2", "dest": word}}],
                f"roles/{word}/files/platform.yml": project.platform(word, part),
                f"roles/{word}/templates/map.yaml.j2": MAP % word + "  from: {% include 'part.j2' %}\n",
                f"roles/{word}/templates/part.j2": word,
            }
        )
    project.write({"platform.yml": project.platform("stray"), "templates/map.yaml.j2": MAP % "stray" + "  a: b"})
    project.write({"site.yml": [{"hosts": "localhost", "gather_facts": False, "roles": ["one", "two"]}]})
    project.run("site.yml")
    assert project.maps() == {"one": {"from": "one"}, "two": {"from": "two"}}
    assert [(project.folder / word).read_text() for word in ("one", "two")] == ["one", "two"]


TEMPLATES = {
    "managed": "  a: '{{ ansible_managed }}'\n",
    "facts": "  a: '{{ template_fullpath }} {{ template_host }} {{ template_uid }} {{ template_mtime }}'\n",
    "imports": "{% from 'macros.j2' import twice %}\n  a: {{ twice('x') }}\n",
    "blocks": "{% for key in 'ab' %}\n  {{ key }}: '{{ none }}'\n{% endfor %}\n",
    "slashes": "  a: '{{ \"a.b\" | regex_replace('(a)\\\\.', '\\\\1') }}'\n",
    "delimiters": "  a: '{{ kept }} [[ 1 + 1 ]]'\n",
}


def test_a_template_renders_as_with_the_template_module(project):
    header = {"delimiters": "#jinja2: variable_start_string:'[[', variable_end_string:']]'\n"}
    project.write({f"templates/{name}.j2": header.get(name, "") + MAP % name + it for name, it in TEMPLATES.items()})
    manifests = [f"templates/{name}.j2" for name in TEMPLATES]
    project.write(
        {
            "templates/macros.j2": "{% macro twice(text) %}{{ text }}{{ text }}{% endmacro %}",
            "platform.yml": project.platform("a", {"name": "all", "manifests": manifests}),
        }
    )
    rendering = {"ansible.builtin.template": {"src": "{{ item }}.j2", "dest": "{{ item }}"}, "loop": list(TEMPLATES)}
    project.run([rendering, role("install", install_platform_file="platform.yml")])
    assert project.maps() == {name: yaml.safe_load((project.folder / name).read_text())["data"] for name in TEMPLATES}


@pytest.fixture
def install(project):
    def install(definition, files=None):
        return install_file(project.sandbox, project.folder, definition, files)

    return install


def test_a_key_may_be_repeated_with_the_same_value(project, install):
    text = yaml.safe_dump(project.platform("a", {"name": "a", "manifests": ["a.yaml.j2"]}))
    files = {"a.yaml.j2": MAP % "a" + "  tier: 'db'\n  tier: db\n"}
    succeeds(install(f"{text}timeout: 60\n", files))
    assert project.maps() == {"a": {"tier": "db"}}
    fails(install(f"{text}timeout: '60'\n", files), "duplicate key 'timeout' with another value")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (
            {"helm": {"chart": "a/b", "values": {"fine": "{{ 1 }}", "texts": {"title": "{{ .Labels.team }}"}}}},
            ("component a: helm.values.texts.title: ", "`!unsafe`"),
        ),
        (
            {"definitions": [config_map("a"), config_map("b", data={"legend": "{{pod}}"})]},
            ("definitions[1].data.legend: 'pod' is undefined", "`!unsafe`"),
        ),
        ({"manifests": ["rules.yaml.j2"]}, ("rules.yaml.j2:5: ", "{% raw %}")),
    ],
    ids=["values", "definitions", "a file"],
)
def test_another_tools_braces_are_refused_with_the_key_and_the_way_out(project, install, keys, words):
    files = {"rules.yaml.j2": MAP % "a" + "  summary: '{{ $labels.pod }}'\n"}
    fails(install(project.platform("a", {"name": "a", **keys}), files), *words)


def test_so_are_those_of_an_inline_platform(project):
    shop = project.platform("a", step("a", {"title": "{{ .Labels.team }}"}))
    message = failure(project.run([role("install", install_platform="{{ shop }}")], rc=2, shop=shop))["msg"]
    assert message.startswith("install_platform.components[0].definitions[0].data.title: ") and "`!unsafe`" in message


def test_an_omitted_value_is_left_out(project):
    inline = project.platform("a", step("a", {"kept": "yes", "gone": "{{ nothing | default(omit) }}"}))
    project.run([role("install", install_platform=inline, install_only="{{ nothing | default(omit) }}")])
    assert project.maps() == {"a": {"kept": "yes"}}
