"""The example's execution environment, as far as it goes without a registry."""

from tests.support.ansible import ROOT
from tools.environments import environment
from tools.sandbox.processes import run


def test_ansible_builder_turns_the_definition_into_a_build_context(tmp_path):
    definition = ROOT / "examples/awx/execution-environment.yml"
    command = [environment("release") / "ansible-builder", "create", "--file", definition, "--context", tmp_path]
    run([*command, "--output-filename", "Containerfile"], cwd=tmp_path)
    final_stage = (tmp_path / "Containerfile").read_text().rpartition("\nFROM ")[2]
    assert "/helm" in final_stage and "/usr/local/bin/kustomize" in final_stage
    assert "type: git" in (tmp_path / "_build/requirements.yml").read_text()
