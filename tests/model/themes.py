"""What a history may draw from.

Faults lie where features meet. If every history drew from everything, few would have the same two features long enough
for them to meet. So each draws from two themes, and gets one key from anywhere.
"""

from typing import NamedTuple

from tests.model.bundle import MIRRORS
from tests.model.objects import CLAIM, SNAPSHOT

#: The values that each key may take. bundle.py spells out those for which True stands in.
COMPONENT_KEYS = {
    **{name: [True] for name in ("keep", "adopt", "handover", "replace", "restart_on_change", "wait", "wait_for")},
    **{name: [True] for name in ("patches", "exclude", "after_ready", "before_delete")},
    "enabled": [False],
    "state": ["absent"],
    "needs": [[], "*"],
    "timeout": [45],
    "discard": [[CLAIM], [CLAIM], [SNAPSHOT, CLAIM], ["*"]],
    "cascade": ["foreground", "background"],
    "allow_breaking": [["widgets.elsewhere.test"]],
    "ignore_fields": [[{"kind": "ConfigMap", "paths": ["data.v"]}]],
    "image_mirrors": [MIRRORS],
    "store_release": [True, False],
    "crds": ["skip", "create"],
    "repo": [True],
    "webhook_owner": [True],
    # Programs read in blocks of such sizes.
    "size_of_values": [4096, 4096, 8192, 65536],
}
PLATFORM_KEYS = {
    "protect": [True],
    "on_failure": ["rollback"],
    "history": [0, 1, 2],
    "cluster": [True],
    "image_mirrors": [MIRRORS],
    "vars": [{"unused": 1}],
}
#: The kinds of item beside which a key has most to do.
BEARS_ON = {
    "restart_on_change": ("web",),
    "replace": ("migration",),
    "cascade": ("application",),
    "discard": ("disk", "database", "snapshot", "replicas", "application"),
    "crds": ("widgets",),
    "webhook_owner": ("policy",),
    "exclude": ("settings",),
}


class Theme(NamedTuple):
    #: Kinds of items.py.
    kinds: tuple
    keys: tuple
    #: Methods of the generator, which come before a run.
    moves: tuple
    #: Methods of the generator, which are the run.
    runs: tuple = ("install", "install", "rollback")
    #: How often a part is a chart, which takes twice as long.
    charts: float = 0.15
    parts: tuple = (1, 2, 2, 3)


THEMES = {
    "passwords": Theme(
        ("database", "database", "settings"),
        ("on_failure", "keep", "discard"),
        (
            "bump",
            "bump",
            "rotation",
            "rotation",
            "change_password",
            "rename",
            "include",
            "move",
            "add",
            "drop",
            "alter",
        ),
        ("install", "install", "rollback", "rollback", "failure", "rotating_install", "teardown"),
        charts=0.7,
        parts=(1, 1, 2),
    ),
    "moves": Theme(
        ("database", "settings", "disk"),
        ("keep", "adopt", "enabled", "state"),
        ("rename", "move", "relocate", "relocate", "include", "source", "list_part", "split", "bump", "precede"),
        charts=0.25,
    ),
    "data": Theme(
        ("disk", "snapshot", "replicas", "replicas"),
        ("discard", "on_failure", "keep"),
        ("add", "add", "drop", "bump", "bump", "alter", "move_in", "key"),
        ("install", "install", "rollback", "rollback", "failure", "teardown"),
    ),
    "protections": Theme(
        ("settings", "disk", "widgets"),
        ("keep", "protect", "before_delete", "handover", "ignore_fields", "discard", "adopt"),
        ("key", "key", "key", "annotate", "bump", "add", "drop", "move_in", "precede", "list_part"),
        ("install", "install", "rollback", "rollback", "teardown"),
    ),
    "configuration": Theme(
        ("settings", "web"),
        ("restart_on_change", "restart_on_change", "restart_on_change", "on_failure"),
        ("bump", "bump", "bump", "alter", "alter", "hand_edit", "restore"),
        ("install", "rollback", "rollback", "failure"),
        parts=(1, 2, 2),
    ),
    "outputs": Theme(
        ("server", "client"),
        ("on_failure", "history", "wait", "after_ready"),
        ("bump", "bump", "bump", "alter", "add", "drop", "include", "rename"),
        ("install", "rollback", "rollback", "failure"),
        parts=(2, 3),
    ),
    "namespaces": Theme(
        ("settings", "confidant", "database"),
        ("discard", "keep", "on_failure"),
        ("own_namespace", "own_namespace", "relocate", "move_in", "bump", "drop"),
        ("install", "rollback", "rollback", "teardown"),
        parts=(1, 1, 2),
    ),
    "helm": Theme(
        ("disk", "database", "settings", "hooks", "widgets"),
        ("discard", "keep", "size_of_values", "store_release", "crds", "exclude", "repo"),
        ("helm", "helm", "helm", "key", "key", "add", "alter", "annotate", "precede", "rename", "restore", "bump"),
        charts=0.9,
        parts=(1, 1, 2),
    ),
    "approvals": Theme(
        ("settings", "disk", "web", "migration"),
        ("adopt", "protect", "keep", "discard", "replace", "on_failure", "handover", "before_delete"),
        ("key", "key", "bump", "hand_edit", "precede", "drop"),
        ("install", "late_approval", "late_approval", "old_job", "rollback"),
    ),
    "accidents": Theme(
        ("settings", "web", "database", "widgets", "migration", "policy"),
        ("enabled", "on_failure", "replace", "needs", "wait", "webhook_owner"),
        ("bump", "alter", "add", "drop", "hand_edit", "restore", "restore", "lose_record", "move", "move_in"),
        ("install", "install", "kill", "kill", "failure", "rollback"),
    ),
    "applications": Theme(
        ("application", "settings"),
        ("cascade", "cascade", "cascade", "discard"),
        ("key", "drop", "add", "bump", "hand_edit"),
        ("install", "rollback", "teardown", "late_approval"),
        charts=0,
    ),
    "secrets": Theme(
        ("server", "confidant", "confidant"),
        ("image_mirrors", "restart_on_change", "on_failure", "repo"),
        ("bump", "bump", "alter", "add", "drop", "hand_edit"),
        ("install", "install", "rollback", "failure", "pull_request"),
        charts=0.5,
    ),
}
