"""Installs and tears down platforms in this process. Only task files and lookups need the real ansible-playbook."""

import base64
import copy
import gzip
import json
import re
from types import SimpleNamespace

import yaml
from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar
from ansible_collections.slipway.k8s.plugins.module_utils._errors import InputError
from ansible_collections.slipway.k8s.plugins.plugin_utils._action.files import Files
from ansible_collections.slipway.k8s.plugins.plugin_utils._action.platform import prepare_platform

from tests.support.tasks import run_task


def platform(name, namespace=None, *components, **keys):
    return {"name": name, "namespace": namespace, "timeout": 60, "components": list(components), **keys}


def component(name, *objects, **keys):
    return {"name": name, "definitions": list(objects), **keys}


def install(sandbox, definition, folder=None, **options):
    """`folder` is where relative paths start."""
    return _run(sandbox, folder, {"definition": definition, **options})


def install_file(sandbox, folder, definition, files=None, **options):
    """Writes the platform file, and beside it `files`: texts, or what is to be YAML."""
    write_files(folder, {"platform.yml": definition, **(files or {})})
    return _run(sandbox, folder, {"definition_file": str(folder / "platform.yml"), **options})


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else yaml.safe_dump(content, width=1000))


def teardown(sandbox, name_or_definition, folder=None, **options):
    key = "name" if isinstance(name_or_definition, str) else "definition"
    return _run(sandbox, folder, {key: name_or_definition, "state": "absent", **options})


def succeeds(result):
    assert not result["failed"], "\n".join([result["msg"], *result["history"]])
    return result


def fails(result, *texts):
    assert result["failed"], result["msg"]
    for text in texts:
        assert text in result["msg"], result["msg"]
    return result


def verdicts(result):
    return {entry["name"]: entry["verdict"] for entry in result["components"]}


def kept(result):
    return {entry["object"]: entry["reason"] for entry in result["kept"]}


def record_of(api, name, namespace="kube-system"):
    head = api.get("v1", "ConfigMap", f"slipway.{name}", namespace)
    if head is None:
        return None
    parts = [api.get("v1", "ConfigMap", part, namespace) for part in head["data"]["parts"].split()]
    record = json.loads("".join(part["data"]["record"] for part in [head, *parts]))
    for key, text in head["data"].items():
        if key.startswith("component."):
            record["components"][int(key.partition(".")[2])] = json.loads(text)
    return record


def writes(proxy, since=0):
    """Each write to an object of a platform, as "METHOD plural/name". Bookkeeping is left out."""
    requests = [request for request in proxy.requests[since:] if request.is_write]
    ours = (request for request in requests if not _is_bookkeeping(request))
    return [f"{request.method} {'/'.join(request.path.split('/')[-2:])}" for request in ours]


def _is_bookkeeping(request):
    is_pack = re.search(r"/slipway\.[\w-]+\.r\d+-", request.path) or b"slipway.dev/revision" in (request.body or b"")
    is_release = "/sh.helm.release." in request.path or b"helm.sh/release.v1" in (request.body or b"")
    return "/namespaces/kube-system/" in request.path or is_pack or is_release


def _run(sandbox, folder, options):
    show = options.pop("show", None)
    options = copy.deepcopy(options)
    task = SimpleNamespace(get_search_path=lambda: [str(folder or sandbox.directory)], get_dep_chain=list)
    loader = DataLoader()
    files = Files(SimpleNamespace(_loader=loader, _task=task, _templar=Templar(loader)), options.pop("variables", {}))
    try:
        prepared = prepare_platform(options, files)
    except InputError as error:
        return {"failed": True, "changed": False, "msg": files.redactor.text(str(error)), "history": []}
    return run_task(sandbox, "platform", prepared=prepared, show=show, **options)


def rollback(sandbox, name, to="previous", **options):
    return _run(sandbox, None, {"name": name, "rollback_to": to, **options})


def revisions(sandbox, name, *keys):
    """With `keys`, each as a tuple of those."""
    [found] = run_task(sandbox, "platform_info", name=name)["platforms"]
    return [tuple(it[key] for key in keys) if keys else it for it in found["revisions"]]


def packs_of(api, name):
    """The ConfigMaps and Secrets that hold a platform's revisions."""
    return [it for kind in ("ConfigMap", "Secret") for it in api.list("v1", kind, None, f"slipway.dev/history={name}")]


def content_of(pack):
    return gzip.decompress(base64.b64decode(pack["data"]["pack"])).decode()
