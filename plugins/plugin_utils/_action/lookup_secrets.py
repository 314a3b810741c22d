# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Learns the secrets that Ansible's lookups return: vaulted files, password stores, and what is named a credential."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from ansible.plugins.loader import lookup_loader

from ...module_utils._errors import InputError
from ...module_utils._manifests.reader import read_documents
from ...module_utils._redaction import secrets_in
from ...module_utils._secrets.names import names_credential
from .files import Files
from .plain import plain
from .variables import words_behind
from .vault import noting_decryptions, vault_of

# The lookups that exist to fetch secrets, by their own names or by those of their collections.
_SECRET_STORE = re.compile(r"pass|secret|vault|sops|credential|bitwarden|keyring|conjur|keeper|ssm|\b(?:tss|dsv)\b")


@contextmanager
def learning_from_lookups(files: Files) -> Iterator[None]:
    """Ansible makes a lookup anew for each call, through one loader for the whole process."""
    usual_get = lookup_loader.get

    def get(name: str, *arguments: Any, **options: Any) -> Any:
        lookup = usual_get(name, *arguments, **options)
        if lookup is not None:
            lookup.run = _watched(name, lookup.run, files)
        return lookup

    lookup_loader.get = get
    try:
        yield
    finally:
        del lookup_loader.get


def template_options_again(files: Files, task: Any) -> None:
    """Ansible templates a task's options before we can watch. Those that may have read a secret are done again."""
    written = task.get_ds() or {}
    for options in (written.get(task.action), written.get("args")):
        if not isinstance(options, Mapping):
            continue
        for option in options.values():
            words = words_behind(option, files.variables)
            may_be_secret = any(names_credential(word) or _SECRET_STORE.search(word) for word in words)
            if words and (may_be_secret or vault_of(files.loader).secrets):
                with suppress(InputError):  # it has worked once, so the task goes on with that result
                    files.template(option, "an option")


def _watched(name: str, run: Callable[..., Any], files: Files) -> Callable[..., Any]:
    redactor = files.redactor

    def learning_run(terms: Any, *arguments: Any, **options: Any) -> Any:
        with noting_decryptions(files.loader, lambda text: redactor.add_vaulted(_secrets_of(text))):
            results = run(terms, *arguments, **options)
        is_secret = _SECRET_STORE.search(name) or _asks_for_credential(terms) or _fills_credential(terms, files)
        if is_secret and isinstance(results, list) and not files.derivations.has_stand_ins:
            redactor.add(*(secret for result in plain(results) for secret in _secrets_of(result)))
        return results

    def watched_run(terms: Any, *arguments: Any, **options: Any) -> Any:
        return files.derivations.look_up(name, terms, options, lambda: learning_run(terms, *arguments, **options))

    return watched_run


def _asks_for_credential(terms: Any) -> bool:
    """As in `lookup('env', 'API_TOKEN')` and `lookup('file', 'db_password.txt')`."""
    names = (os.path.basename(term) for term in terms if isinstance(term, str))
    return any(names_credential(name) for name in names if not name.endswith((".yaml", ".yml", ".j2")))


def _fills_credential(terms: Any, files: Files) -> bool:
    """As in `db_password: "{{ lookup('pipe', 'cat /run/db') }}"`."""
    quoted = [f"{quote}{term}{quote}" for term in terms if isinstance(term, str) for quote in "'\""]
    return any(term in template for term in quoted for template in files.credential_templates)


def _secrets_of(result: Any) -> list[str]:
    """A text is secret as a whole. If it is YAML, a template may also take single values from it."""
    if not isinstance(result, str):
        return list(secrets_in(result))
    documents = []
    with suppress(InputError):
        documents = [
            document for document in read_documents(result, "a lookup's result") if isinstance(document, (dict, list))
        ]
    return [result, *secrets_in(documents)]
