"""Runs the role deps in this process, and serves charts and manifests for it on loopback."""

import hashlib
import io
import json
import subprocess
import tarfile
import time
import urllib.request
from types import SimpleNamespace

import yaml
from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar
from ansible_collections.slipway.k8s.plugins.module_utils._errors import InputError
from ansible_collections.slipway.k8s.plugins.module_utils._platform.helm.chart import Chart
from ansible_collections.slipway.k8s.plugins.plugin_utils._action.deps.dependencies import Dependencies
from ansible_collections.slipway.k8s.plugins.plugin_utils._action.files import Files
from ansible_collections.slipway.k8s.plugins.plugin_utils._action.offline.run import run_offline
from ansible_collections.slipway.k8s.plugins.plugin_utils._action.platform import prepare_platform

from tests.support.objects import config_map
from tools.sandbox import Supervisor, free_port


def files_in(folder, variables=None):
    task = SimpleNamespace(get_search_path=lambda: [str(folder)], get_dep_chain=list)
    loader = DataLoader()
    return Files(SimpleNamespace(_loader=loader, _task=task, _templar=Templar(loader)), variables or {})


def deps(folder, check=False, variables=None, file="platform.yml", **options):
    """The role's result, with `warnings`. `options` are its variables without their prefix."""
    warnings = []
    given = options if "definition" in options else {"definition_file": str(folder / file), **options}
    result = run_offline("deps", given, files_in(folder, variables), check, lambda line: None, warnings.append)
    return {"failed": False, **result, "warnings": warnings}


def fetched(folder, **options):
    """What a command gets for each component: its chart, or its documents. A refusal gives a failed result."""
    files = files_in(folder)
    try:
        prepared = prepare_platform({"definition_file": str(folder / "platform.yml"), **options}, files)
        downloads = Dependencies(files).downloads
        found = {
            name: Chart(downloads.archive(source["chart"])) if "chart" in source else source.get("documents")
            for name, source in prepared["components"].items()
        }
    except InputError as error:
        return {"failed": True, "msg": files.redactor.text(str(error)), "history": []}
    return {"failed": False, **found}


def locked(folder, *keys):
    """The entries of platform.lock, each as a tuple of these keys."""
    entries = yaml.safe_load((folder / "platform.lock").read_text())["dependencies"]
    return [tuple(entry.get(key) for key in keys) for entry in entries]


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def archive(name, version, mark="", objects=None):
    """A packaged chart, whose ConfigMap has the release's name, the version and `mark`."""
    data = {"version": version, "mark": mark}
    files = {
        "Chart.yaml": json.dumps({"apiVersion": "v2", "name": name, "version": version}),
        "templates/all.yaml": yaml.safe_dump_all(objects or [config_map("{{ .Release.Name }}", data=data)]),
    }
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for path, text in files.items():
            member = tarfile.TarInfo(f"{name}/{path}")
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


def publish(repository, name, version, content=None, **keys):
    """Puts an archive into a Repository and its index, without starting helm. Returns the archive."""
    content, file = content or archive(name, version, **keys), f"{name}-{version}.tgz"
    path = repository.folder / "index.yaml"
    repository.folder.mkdir(exist_ok=True)
    index = yaml.safe_load(path.read_text()) if path.exists() else {"apiVersion": "v1", "entries": {}}
    others = [entry for entry in index["entries"].get(name, []) if entry["version"] != version]
    entry = {"apiVersion": "v2", "name": name, "version": version, "urls": [file], "digest": sha256(content)}
    index["entries"][name] = [*others, entry]
    (repository.folder / file).write_bytes(content)
    path.write_text(yaml.safe_dump(index))
    return content


class Registry:
    """A real OCI registry on loopback, which `crane` serves from memory."""

    def __init__(self, crane):
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"oci://{self.address}/charts"
        self._crane = crane

    def __enter__(self):
        self._supervisor = Supervisor()
        self._supervisor.start("registry", [self._crane, "registry", "serve", f"--address={self.address}"], {})
        for _attempt in range(600):
            try:
                urllib.request.urlopen(f"http://{self.address}/v2/").close()
                return self
            except OSError:
                time.sleep(0.05)
        raise AssertionError(self._supervisor.log("registry"))

    def __exit__(self, *exception):
        self.stop()

    def stop(self):
        self._supervisor.close()

    def push(self, name, version, **keys):
        path = self._supervisor.directory / "chart.tgz"
        path.write_bytes(archive(name, version, **keys))
        subprocess.run(["helm", "push", "--plain-http", path, self.url], check=True, capture_output=True)
        return path.read_bytes()
