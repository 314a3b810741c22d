"""The roles among other Ansible content, through the real ansible-playbook."""

import pytest

from tests.support.projects import Project


@pytest.fixture
def project(sandbox, api, namespace, unique, tmp_path):
    return Project(sandbox, api, namespace, unique, tmp_path / "project")
