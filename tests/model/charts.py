"""Writes a part as a chart, in a folder or in a repository that asks for a password."""

import base64
import hashlib
import io
import json
import tarfile

from tests.model.objects import CRD
from tests.model.product import encrypted
from tests.model.templating import Vaulted, as_yaml, planted_value
from tests.support import sops

_USERNAME, _PASSWORD = "reader", planted_value("repository", "password")
AUTHORIZATION = "Basic " + base64.b64encode(f"{_USERNAME}:{_PASSWORD}".encode()).decode()
_METADATA = {"apiVersion": "v2", "name": "app", "version": "1.0.0"}


def as_chart(bundle, part, site, objects):
    files = {"Chart.yaml": as_yaml(_METADATA)}
    for obj in objects:
        files[f"{'crds' if obj['kind'] == CRD else 'templates'}/{obj['metadata']['name']}.yaml"] = as_yaml(obj)
    bundle.files |= {f"{part.id}/{name}": text for name, text in files.items()}
    helm = {"chart": part.id, "values": site.values}
    helm |= {name: part.keys[name] for name in ("store_release", "crds") if name in part.keys}
    if part.keys.get("repo"):
        helm |= _publish(bundle, files)
    if size := part.keys.get("size_of_values"):
        site.values["padding"] = "x" * (size - len(json.dumps({**site.values, "padding": ""})))
    if part.release:
        helm["release"] = part.release
    if site.vaulted_values:
        bundle.files[f"{part.id}-values.yaml"] = encrypted(as_yaml(site.vaulted_values))
        helm["values_files"] = [f"{part.id}-values.yaml"]
    if site.sops_values:
        bundle.files[f"{part.id}-secrets.yaml"] = sops.encrypted(as_yaml(site.sops_values))
        helm["values_files"] = [*helm.get("values_files", []), f"{part.id}-secrets.yaml"]
        bundle.environment |= sops.environment()
    return {"helm": helm}


def _publish(bundle, files):
    """Each content gets a repository of its own. Returns the keys that fetch it."""
    folder = hashlib.sha256(json.dumps(files).encode()).hexdigest()[:12]
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as packed:
        for name, text in files.items():
            member = tarfile.TarInfo(f"app/{name}")
            member.size = len(text.encode())
            packed.addfile(member, io.BytesIO(text.encode()))
    index = {"apiVersion": "v1", "entries": {"app": [{**_METADATA, "urls": ["app.tgz"]}]}}
    bundle.pages |= {f"/{folder}/app.tgz": archive.getvalue(), f"/{folder}/index.yaml": as_yaml(index)}
    bundle.secrets[_PASSWORD] = "vault"
    login = {"username": _USERNAME, "password": Vaulted(encrypted(_PASSWORD)), "ca_cert": bundle.addresses.ca_file}
    return {"chart": "app", "repo": f"{bundle.addresses.repository}/{folder}", "version": "1.0.0", **login}
