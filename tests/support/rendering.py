"""Runs the role `render` in this process. helm and kustomize must be on the PATH."""

import json
from pathlib import Path
from types import SimpleNamespace

import yaml
from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar
from ansible_collections.slipway.k8s.plugins.module_utils._client.client_config import resolve
from ansible_collections.slipway.k8s.plugins.module_utils._client.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils._client.reader import ClusterReader
from ansible_collections.slipway.k8s.plugins.module_utils._platform.commands.capture import capture_cluster
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model.capture import capture_text
from ansible_collections.slipway.k8s.plugins.plugin_utils._action.files import Files
from ansible_collections.slipway.k8s.plugins.plugin_utils._action.lookup_secrets import learning_from_lookups
from ansible_collections.slipway.k8s.plugins.plugin_utils._action.offline.run import run_offline

from tests.support.platforms import write_files

PLACEHOLDER = "placeholder0"


def render(folder, definition=None, files=None, variables=None, check=False, **options):
    """Writes the platform file, if one is given, and renders it to `folder`/out. Options lack the role's prefix."""
    write_files(folder, {**({"platform.yml": definition} if definition else {}), **(files or {})})
    loader, warnings = DataLoader(), []
    task = SimpleNamespace(get_search_path=lambda: [str(folder)], get_dep_chain=list)
    on_controller = Files(SimpleNamespace(_loader=loader, _task=task, _templar=Templar(loader)), variables or {})
    given = {"definition_file": str(folder / "platform.yml"), "to": str(folder / "out"), **options}
    with learning_from_lookups(on_controller):
        result = run_offline("render", given, on_controller, check, lambda line: None, warnings.append)
    assert "exception" not in result, result["exception"]
    return {"failed": False, "warnings": warnings, **json.loads(json.dumps(result))}


def rendered(result):
    """The objects in the files of a result, by kind and name."""
    texts = (Path(name).read_text() for name in result["files"])
    objects = (obj for text in texts for obj in yaml.load_all(text, Loader=yaml.CSafeLoader))
    return {(obj["kind"], obj["metadata"]["name"]): obj for obj in objects}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def capture(kubeconfig):
    """The text of a capture of the cluster that this kubeconfig names."""
    reader = ClusterReader(resolve({"kubeconfig": str(kubeconfig)}, {}))
    return capture_text(capture_cluster(reader, Deadline(60)))
