# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The File collector's sidecar, which copies the metrics file into its own log. That is then read as any other is.

It is a native sidecar: the kubelet starts it first, and sends it SIGTERM once the Pod's containers have ended.
"""

from __future__ import annotations

import posixpath

from ....module_utils._client.objects import Object, dig
from ....module_utils._readiness.status import mappings

SIDECAR = "slipway-metrics"
#: The sidecar's own lines are this and one word: START before the file's first byte, and another as it ends.
MARK = "slipway-metrics-file: "
START, END, MISSING, UNREADABLE = "start", "end", "missing", "unreadable"

# `tail -F` cannot be told to finish, and misses a file that is rewritten at its old size. So each read starts with the
# last bytes that were copied, which must still be there. The pause at the end lets the runtime store the last lines.
SCRIPT = f"""\
trap 'ending=1' TERM
say() {{ printf '\\n{MARK}%s\\n' "$1"; }}
begin() {{ say {START}; : >known; offset=0; }}
begin
while :; do
  last=$ending
  if dd if="$1" of=piece bs=262144 count=1 skip=$offset iflag=skip_bytes 2>/dev/null; then
    size=$(wc -c <known)
    head -c $size piece | cmp -s - known || {{ begin; continue; }}
    if ! cmp -s piece known; then
      tail -c +$((size + 1)) piece
      tail -c 4096 piece >known
      offset=$((offset + $(wc -c <piece) - $(wc -c <known)))
      continue
    fi
    state={END}
  elif [ -e "$1" ]; then state={UNREADABLE}
  else state={MISSING}
  fi
  [ -z "$last" ] || break
  sleep 1 & wait $!
done
say $state
sleep 1
"""
_SCRATCH = f"{SIDECAR}-scratch"
_NOBODY = 65534
_LEAST_GRACE = 10
_IDENTITY = ("runAsUser", "runAsGroup", "runAsNonRoot", "seLinuxOptions", "seccompProfile")
_REQUESTS, _LIMITS = {"cpu": "10m", "memory": "16Mi"}, {"cpu": "250m", "memory": "64Mi"}


def add_sidecar(template: Object, primary: Object, file: str, image: str) -> None:
    """The file's folder becomes an emptyDir that both containers mount, unless it is one already."""
    pod, (folder, name) = template["spec"], posixpath.split(file)
    if (mount := _mount_at(primary, folder)) is None:
        mount = {"name": SIDECAR, "mountPath": folder}
        _append(primary, "volumeMounts", mount)
        _append(pod, "volumes", {"name": SIDECAR, "emptyDir": {}})
    _append(pod, "volumes", {"name": _SCRATCH, "emptyDir": {}})
    shared: Object = {key: mount[key] for key in ("name", "subPath") if key in mount}
    sidecar = {
        "name": SIDECAR,
        "image": image,
        "restartPolicy": "Always",
        "command": ["sh", "-c", SCRIPT, SIDECAR, f"/metrics/{name}".replace("$", "$$")],  # the kubelet expands $(NAME)
        "workingDir": "/scratch",
        "volumeMounts": [
            {**shared, "mountPath": "/metrics", "readOnly": True},
            {"name": _SCRATCH, "mountPath": "/scratch"},
        ],
        "resources": {"requests": dict(_LIMITS if _is_guaranteed(primary) else _REQUESTS), "limits": dict(_LIMITS)},
        "securityContext": _security(pod, primary),
    }
    _append(pod, "initContainers", sidecar)
    if isinstance(grace := pod.get("terminationGracePeriodSeconds"), int) and grace < _LEAST_GRACE:
        pod["terminationGracePeriodSeconds"] = _LEAST_GRACE  # it is all the time that the last lines get


def foreign_volume(template: Object, primary: Object, file: str) -> str:
    """The volume that is mounted at the file, or at its folder without being an emptyDir of the Pod's own."""
    if mount := _mount_at(primary, file):
        return str(mount.get("name"))
    if (mount := _mount_at(primary, posixpath.dirname(file))) is None:
        return ""
    fresh = [volume.get("name") for volume in mappings(template, "spec", "volumes") if "emptyDir" in volume]
    return "" if mount.get("name") in fresh and "subPathExpr" not in mount else str(mount.get("name"))


def _mount_at(container: Object, path: str) -> Object | None:
    mounts = mappings(container, "volumeMounts")
    return next((mount for mount in mounts if posixpath.normpath(str(mount.get("mountPath"))) == path), None)


def _append(holder: Object, key: str, entry: Object) -> None:
    """What has the wrong shape is left for the API server to refuse."""
    if isinstance(entries := holder.get(key) or [], list):
        holder[key] = [*entries, entry]


def _is_guaranteed(container: Object) -> bool:
    """One container whose requests are below its limits would cost the Pod that quality of service."""
    limits = {name: dig(container, "resources", "limits", name) for name in _LIMITS}
    return all(
        limit and dig(container, "resources", "requests", name) in (None, limit) for name, limit in limits.items()
    )


def _security(pod: Object, primary: Object) -> Object:
    """The primary container's user, so that its private file can be read, and what `restricted` asks for."""
    own = {key: value for key in _IDENTITY if (value := dig(primary, "securityContext", key)) is not None}
    user, not_root = (own.get(key, dig(pod, "securityContext", key)) for key in ("runAsUser", "runAsNonRoot"))
    if not_root and user is None:  # the stock image's user is root
        own["runAsUser"] = _NOBODY
    return {**own, "allowPrivilegeEscalation": False, "readOnlyRootFilesystem": True, "capabilities": {"drop": ["ALL"]}}
