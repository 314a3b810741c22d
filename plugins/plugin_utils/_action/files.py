# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Files on the control node: found, decrypted and rendered as Ansible's own modules do it."""

from __future__ import annotations

import copy
import os
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from ansible.errors import AnsibleError
from ansible.inventory.helpers import sort_groups
from ansible.parsing.vault import is_encrypted
from ansible.template import generate_ansible_template_vars

from ...module_utils._client import kubeconfig
from ...module_utils._client.client_config import is_inline
from ...module_utils._errors import InputError
from ...module_utils._manifests import limits
from ...module_utils._manifests.reader import decode
from ...module_utils._platform.model.mistakes import Mistakes
from ...module_utils._redaction import Redactor
from ...module_utils._secrets.names import may_be_credential
from ...module_utils._secrets.redactor import is_distinctive
from .derivations.evaluations import Derivations
from .lookups import Lookups
from .plain import TRUST, as_template, plain, without_omitted
from .project import is_our_play, is_ours
from .template_errors import IN_A_FILE, IN_A_VALUE, is_syntax_error, line_of_broken_syntax, path_to_fault
from .values import Reading
from .vault import is_vaulted, named_credentials, vault_of

_NOT_QUOTED = (
    "its Jinja is broken, or uses a variable that is undefined. The file is encrypted by SOPS, so it is not quoted"
)


@dataclass
class Shared:
    """What all the scopes of one task have in common. Only one thread at a time may template."""

    reading: Reading = field(default_factory=Reading)
    #: The variables of the template that is being rendered.
    variables: Mapping[str, Any] = field(default_factory=dict)
    mistakes: Mistakes = field(default_factory=Mistakes)
    #: The texts of the files that have been read as templates.
    templates: set[str] = field(default_factory=set)


class _NotTemplated(InputError):
    def __init__(self, reason: str, is_syntax: bool) -> None:
        super().__init__(reason)
        self.is_syntax = is_syntax

    def explained(self, where: str, way_out: str) -> InputError:
        """Another tool's template is either not Jinja at all, or names a variable that only that tool has."""
        if self.is_syntax or str(self).endswith("is undefined"):
            return InputError(f"{where}: {str(self).rstrip('.')}. {way_out}")
        return InputError(f"{where}: {self}")


class Files:
    def __init__(self, action: Any, variables: dict[str, Any]) -> None:
        self.variables = variables
        #: Masks errors on the control node. Tell it of a secret as soon as that has been read.
        self.redactor = Redactor()
        #: The templates of variables such as `db_password`. What their lookups return is secret.
        self.credential_templates: list[str] = []
        self._action = action
        self.loader = action._loader
        self.shared = Shared()
        self.derivations = Derivations(self.redactor, self._as_written)
        self._lookups: Lookups | None = None

    def learn_credentials(self, variables: Any) -> None:
        """Note the variables whose names say that they hold credentials."""
        for text in named_credentials(variables):
            if has_jinja(text):
                self.credential_templates.append(text)
            elif may_be_credential(text) and is_distinctive(text):
                self.redactor.add(text)

    def scoped(self, variables: Mapping[str, Any], folder: str | None = None) -> Files:
        """With these variables in place of its own. With `folder`, its lookups start there."""
        scope = copy.copy(self)
        scope.variables = dict(variables)
        if folder:
            scope._lookups = Lookups(self.loader, folder, is_our_play(variables))
            scope.variables |= scope._lookups.variables(variables)
        return scope

    @contextmanager
    def reading(self, reading: Reading) -> Iterator[Reading]:
        before, self.shared.reading = self.shared.reading, reading
        try:
            yield reading
        finally:
            self.shared.reading = before

    def note_lookups(self, text: str) -> None:
        self.shared.templates.add(text)
        if self._lookups:
            self._lookups.note(text)

    def search_path(self, folder: str) -> list[str]:
        """The places where Ansible looks for `files` or `templates`, in order."""
        roots = [*self._action._task.get_search_path(), self.loader.get_basedir()]
        return _places([str(root) for root in roots if not is_ours(str(root))], folder)

    def roles(self) -> list[str]:
        """The folders of the user's roles that the task is in, the innermost first."""
        paths = (str(role._role_path) for role in reversed(self._action._task.get_dep_chain() or []))
        return [path for path in paths if not is_ours(path)]

    def groups(self) -> list[str]:
        """The host's groups other than `all`, in the order in which their variables overrule each other."""
        if not self.variables.get("group_names"):
            return []
        host = self._action._task.get_variable_manager()._inventory.get_host(self.variables["inventory_hostname"])
        return [str(group.name) for group in sort_groups(host.get_groups()) if group.name != "all"]

    def extra_variables(self) -> dict[str, Any]:
        """The variables that were given with `-e`."""
        return dict(self._action._task.get_variable_manager().extra_vars)

    def places_for_named(self, *folders: str) -> list[str]:
        """Where to look for a file that an option names: in the role, the current folder and the playbook's."""
        in_roles = [place for role in self.roles() for folder in folders for place in _places([role], folder)]
        elsewhere = [place for folder in folders for place in self.search_path(folder)]
        return list(dict.fromkeys([*in_roles, os.getcwd(), *elsewhere]))

    def variable(self, name: str) -> Any:
        """One of Ansible's variables, templated as an option of a task would be. None if it is not set."""
        # Inside a mapping, a value that is `omit` is left out.
        found = self.template({name: self.variables.get(name)}, "")
        return without_omitted(found, self.variables).get(name)

    def read(self, path: str) -> bytes:
        try:
            with open(path, "rb") as file:
                data = file.read(limits.MAX_BYTES + 1)
            if len(data) > limits.MAX_BYTES:
                raise InputError(f"{path}: the file is larger than {limits.MAX_BYTES // 2**20} MiB; split it")
            return bytes(vault_of(self.loader).decrypt(data)) if is_encrypted(data[:64].partition(b"\n")[0]) else data
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from error
        except AnsibleError as error:
            raise InputError(f"cannot decrypt {path}: {error.message}") from error

    def render(self, path: str, extra: Mapping[str, Any], decrypted: bytes | None = None) -> str:
        """A *.j2 file, with the variables and the places for its includes that the module `template` gives one.

        `decrypted` is the template, if SOPS has encrypted the file.
        """
        text = decode(self.read(path) if decrypted is None else decrypted, path)
        neighbourhood = [os.path.dirname(path), *self.variables.get("ansible_search_path", ())]
        search = [os.path.dirname(path), *self.search_path("templates"), *_places(neighbourhood, "templates")]
        own = generate_ansible_template_vars(path)
        if "ansible_managed" in self.variables:
            del own["ansible_managed"]
        extra = {**own, **extra}
        self.note_lookups(text)
        self.shared.reading.begin(text)

        def rendering() -> Any:
            templar = self._templar(extra, searchpath=search)
            if TRUST is not None:
                return templar.template(TRUST(text), escape_backslashes=False)
            return templar.do_template(text, preserve_trailing_newlines=True, escape_backslashes=False)

        try:
            rendered = self._evaluated(text, path, extra, rendering)
        except _NotTemplated as error:
            line = line_of_broken_syntax(text) if error.is_syntax else None
            place = f"{path}:{line}" if line else path
            if decrypted is not None:  # a password with `{{` in it would be quoted as Jinja
                raise InputError(f"{place}: {_NOT_QUOTED}") from None
            raise error.explained(place, IN_A_FILE) from None
        self.shared.reading.has_rendered()
        return "" if rendered is None else str(plain(rendered))

    def load_variables(self, text: str, path: str) -> Any:
        """YAML as in a vars file: with `!vault` and `!unsafe`, and not yet templated."""
        return self.loader.load(as_template(text), file_name=path, show_content=False)

    def is_vaulted(self, path: str) -> bool:
        return is_vaulted(path)

    def template(
        self,
        value: Any,
        where: str,
        extra: Mapping[str, Any] | None = None,
        convert: Callable[[Any], Any] = plain,
        is_inner: bool = False,
    ) -> Any:
        """An error names the key inside `value` that has caused it.

        `is_inner` says that only the template which is being evaluated gets the result, and that nobody keeps it.
        """

        def templated(part: Any) -> Any:
            def evaluate() -> Any:
                return convert(self._templar(extra or {}).template(part))

            with self._templating(where, extra or {}):
                if not has_jinja(part):
                    return plain(part)  # ten times as fast, which counts with thousands of inline objects
                if is_inner:
                    return evaluate()
            return self._evaluated(part, where, extra or {}, evaluate)

        def fails(part: Any) -> bool:
            try:
                templated({"part": part})
            except InputError:
                return True
            return False

        try:
            return templated(value)
        except _NotTemplated as error:
            path = path_to_fault(value, fails, {**self.variables, **(extra or {})})
            raise error.explained(where + path if where else path.removeprefix("."), IN_A_VALUE) from None

    def _as_written(self, name: str) -> Any:
        return self.shared.variables.get(name)

    def _evaluated(self, template: Any, where: str, extra: Mapping[str, Any], evaluate: Callable[[], Any]) -> Any:
        """Every template goes through here, so that the redactor learns what it derives from secrets."""
        reading = self.shared.reading

        def once() -> Any:
            with self._templating(where, extra):
                return evaluate()

        def again() -> Any:
            with self.reading(reading.anew()):
                return once()

        return self.derivations.evaluate(template, once, again)

    def _templar(self, extra: Mapping[str, Any], **settings: Any) -> Any:
        variables = {**self.variables, **extra}
        base = self._lookups.templar(variables) if self._lookups else self._action._templar
        return base.copy_with_new_env(available_variables=variables, **settings)

    @contextmanager
    def _templating(self, where: str, extra: Mapping[str, Any]) -> Iterator[None]:
        reading, outer = self.shared.reading, self.shared.variables
        reason, is_syntax = None, False
        self.shared.variables = ChainMap(dict(extra), self.variables)
        try:
            yield
        except AnsibleError as error:
            reason, is_syntax = self.reason_of(error), is_syntax_error(error)
        except RecursionError:
            reason = "it is nested too deeply for Ansible to template"
        except Exception as error:  # before ansible-core 2.19, a filter's own error comes through as it is
            reason = str(error)
        noted, reading.error, self.shared.variables = reading.error, None, outer
        if noted:
            raise type(noted)(f"{where}: {noted}")
        if reason is not None:
            raise _NotTemplated(reason, is_syntax)

    def reason_of(self, error: AnsibleError) -> str:
        """Before ansible-core 2.19 the message goes on to quote the template, which may hold a Secret."""
        text = self.redactor.text(str(error.message))
        for quoting in (". String: ", " on (", "\n"):
            text = text.partition(quoting)[0]
        first, _stop, second = text.partition(". ")
        return first if first == second else text  # those versions say twice that a variable is undefined

    def kubeconfigs(self, options: Mapping[str, Any]) -> list[dict[str, Any]]:
        """The files that `kubeconfig` names, which may lie under files/ and be vaulted."""
        settings = options.get("connection") or options
        given = settings.get("kubeconfig") if isinstance(settings, Mapping) else None
        if not given or is_inline(given):
            return []
        folders = [*self.search_path("files"), os.getcwd()]
        found = (first_existing(name, folders) for name in given.split(os.pathsep) if name)
        return [
            {"path": path, "content": plain(kubeconfig.parse(self.read(path), path).content)} for path in found if path
        ]


def _places(roots: list[str], folder: str) -> list[str]:
    return list(dict.fromkeys(place for root in roots for place in (os.path.join(root, folder), root)))


def has_jinja(value: Any) -> bool:
    if isinstance(value, Mapping):
        return any(map(has_jinja, value.values()))
    if isinstance(value, list):
        return any(map(has_jinja, value))
    return isinstance(value, str) and any(start in value for start in ("{{", "{%", "{#"))


def first_existing(name: str, folders: list[str]) -> str | None:
    paths = (os.path.abspath(os.path.join(folder, os.path.expanduser(name))) for folder in folders)
    return next((path for path in paths if os.path.exists(path)), None)
