# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds the secrets among variables: those that came from Ansible Vault, and those that are named as credentials.

Ansible has no public way to ask where a variable came from. The last four functions are all that we use of its
private attributes for this, and the tests of this file cover them on each supported version.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ansible.errors import AnsibleError
from ansible.parsing.vault import is_encrypted

from ...module_utils._redaction import secrets_in
from ...module_utils._secrets.names import names_credential
from .plain import plain

try:
    from ansible._internal._datatag._tags import Origin
    from ansible.parsing.vault import EncryptedString
except ImportError:  # before ansible-core 2.19
    from ansible.parsing.yaml.objects import AnsibleVaultEncryptedUnicode as EncryptedString

    Origin = None

_LONGEST_CREDENTIAL = 10_000  # a longer `token` is that of a paused run


def vaulted_variables(loader: Any, variables: Any) -> Iterator[str]:
    """The `!vault` values among the variables, and the secrets of the vars files that are vaulted as a whole."""
    if not vault_of(loader).secrets:
        return  # without a vault password, nothing was decrypted
    values = list(_values_in(variables))
    yield from _decrypted(values)
    # The loader forgets the files of include_vars, and values from JSON do not know their file. So both are asked.
    for path in filter(is_vaulted, {*_loaded_files(loader), *filter(None, map(_file_of, values))}):
        with suppress(AnsibleError):
            content = loader.load_from_file(path, unsafe=True)  # "unsafe" only saves a copy
            yield from secrets_in(content)


def inline_values(value: Any) -> Iterator[str]:
    """The `!vault` values in data that has not been templated yet."""
    return _decrypted(list(_values_in(value)))


def named_credentials(variables: Any) -> Iterator[str]:
    """The texts and templates that stand under a name such as `db_password`, wherever they came from."""
    for mapping in (value for value in _values_in(variables) if isinstance(value, dict)):
        for name, value in dict.items(mapping):
            is_text = isinstance(name, str) and isinstance(value, str) and len(value) < _LONGEST_CREDENTIAL
            if is_text and names_credential(name):
                yield plain(value)


def raw_texts(variables: Any) -> Iterator[str]:
    """The texts among the variables, as they are written."""
    return (str.__str__(value) for value in _values_in(variables) if isinstance(value, str))


def raw_scalars(variables: Any) -> Iterator[str]:
    """The same with the numbers, as texts."""
    scalars = (
        value for value in _values_in(variables) if isinstance(value, (str, int)) and not isinstance(value, bool)
    )
    return (str(plain(value)) for value in scalars)


def is_text(value: Any) -> bool:
    """A `!vault` value is one too."""
    return isinstance(value, (str, EncryptedString))


def is_vaulted(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return bool(is_encrypted(file.readline(64)))
    except (OSError, ValueError):
        return False


def _decrypted(values: list[Any]) -> Iterator[str]:
    for value in values:
        if isinstance(value, EncryptedString):
            with suppress(AnsibleError, UnicodeError):  # an error only where the value is used
                yield plain(value)


def _values_in(root: Any) -> Iterator[Any]:
    """Each key, value and container once, however many aliases lead to it."""
    pending, seen = [root], set()
    while pending:
        value = pending.pop()
        if id(value) not in seen:
            seen.add(id(value))
            yield value
            # Only dict and list, and by their own methods: Ansible's other containers template what is read.
            if isinstance(value, dict):
                pending += [*dict.keys(value), *dict.values(value)]
            elif isinstance(value, list):
                pending += list.__iter__(value)


@contextmanager
def noting_decryptions(loader: Any, note: Callable[[str], None]) -> Iterator[None]:
    """Call `note` with each text that the loader decrypts meanwhile."""
    vault = vault_of(loader)
    usual_decrypt = vault.decrypt

    def decrypt(*arguments: Any, **options: Any) -> Any:
        data = usual_decrypt(*arguments, **options)
        note(bytes(data).decode(errors="replace"))
        return data

    vault.decrypt = decrypt
    try:
        yield
    finally:
        vault.decrypt = usual_decrypt


def vault_of(loader: Any) -> Any:
    """The VaultLib that has this run's passwords."""
    return loader._vault


def _loaded_files(loader: Any) -> list[str]:
    return [str(path) for path in loader._FILE_CACHE]


def _file_of(value: Any) -> str | None:
    if Origin is None:
        path = value.ansible_pos[0] if hasattr(type(value), "ansible_pos") else None
    else:
        path = getattr(Origin.get_tag(value), "path", None)
    return str(path) if path else None
