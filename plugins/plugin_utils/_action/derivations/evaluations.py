# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds what templates derive from secrets: a template that has read one is evaluated again, with stand-ins.

Whatever differs then is secret too, whichever filters have made it. No lookup that reaches outside is run again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from jinja2.runtime import Context

from ....module_utils._errors import InputError
from ....module_utils._redaction import Redactor
from ....module_utils._secrets.names import may_be_credential
from ....module_utils._secrets.stand_ins import of_another_form, of_the_same_form
from ..plain import plain
from ..values import Lazy
from ..vault import inline_values, named_credentials, raw_scalars
from .comparison import Comparison
from .swapper import Swapper

_RESOLVE = Context.resolve_or_missing
#: What this thread's templates read their variables through. Another thread's template must never get a stand-in.
_READ: ContextVar[Callable[[str, Any], Any] | None] = ContextVar("read", default=None)
#: These lookups only template or reshape what they are given, so they may run again.
_HARMLESS_LOOKUPS = frozenset(
    ("template", "vars", "dict", "items", "indexed_items", "list", "nested", "subelements", "together")
)


@dataclass
class _Lookup:
    name: str
    arguments: str
    results: Any = None
    error: Exception | None = None


@dataclass
class _Evaluation:
    """One template, and all that it has read."""

    template: Any
    again: Callable[[], Any]
    result: Any = None
    #: Each variable as it is written, with its name.
    variables: list[tuple[str, Any]] = field(default_factory=list)
    lookups: list[_Lookup] = field(default_factory=list)
    #: The secrets among those when it was last compared. None until it is.
    secrets: set[str] | None = None
    #: The variables and the results of the lookups, once it has ended.
    inputs: list[Any] = field(default_factory=list)

    def end(self, result: Any) -> None:
        self.result = plain(result)
        variables = ({name: dict(it.given) if isinstance(it, Lazy) else it} for name, it in self.variables)
        self.inputs = [*variables, *(lookup.results for lookup in self.lookups)]

    @property
    def has_unseen_inputs(self) -> bool:
        """What a template takes from `hostvars` shows only when it is evaluated again."""
        return any(
            isinstance(value, Mapping) and not isinstance(value, (dict, Lazy)) for _name, value in self.variables
        )


class Derivations:
    """The templates of one task. Only one thread at a time may template."""

    def __init__(self, redactor: Redactor, written: Callable[[str], Any]) -> None:
        """`written` gives a variable of the template that is being evaluated, as it is written."""
        self._redactor, self._written = redactor, written
        self._done: list[_Evaluation] = []
        #: One template may start another, as when it reads a variable that an include has passed on.
        self._running: list[_Evaluation] = []
        self._swapper: Swapper | None = None
        self._recorded: list[_Lookup] = []

    @property
    def has_stand_ins(self) -> bool:
        """While this is true, no result of a template may be kept."""
        return self._swapper is not None

    def evaluate(self, template: Any, evaluate: Callable[[], Any], again: Callable[[], Any]) -> Any:
        """The result of `evaluate`. `again` does the same and leaves no trace. Both raise InputError."""
        if self.has_stand_ins:
            return evaluate()
        evaluation = _Evaluation(template, again)
        self._running.append(evaluation)
        try:
            with _reading_variables_through(self._read):
                result = evaluate()
        finally:
            self._running.pop()
        if evaluation.variables or evaluation.lookups:
            evaluation.end(result)
            self._done.append(evaluation)
            self._examine(evaluation)
        return result

    def examine_again(self) -> None:
        """For when the platform has been read, and more secrets are known than were at first."""
        done, self._done = self._done, []
        for evaluation in done if self._redactor.secrets else ():
            self._examine(evaluation)

    def look_up(self, name: str, terms: Any, options: Mapping[str, Any], run: Callable[[], Any]) -> Any:
        """The results of a lookup: from `run`, or with stand-ins from those that it has given before."""
        name = name.removeprefix("ansible.builtin.").removeprefix("ansible.legacy.")
        if name in _HARMLESS_LOOKUPS:
            return self._run_harmless(name, terms, run)
        lookup = _Lookup(name, _described(terms, options))
        if self._swapper:
            return self._replay(lookup, self._swapper)
        for evaluation in self._running:
            evaluation.lookups.append(lookup)
        try:
            lookup.results = run()
        except Exception as error:
            lookup.error = error
            raise
        return lookup.results

    def _run_harmless(self, name: str, terms: Any, run: Callable[[], Any]) -> Any:
        results = run()
        if name == "vars":
            return [self._read(str(term), value) for term, value in zip(terms, results, strict=True)]
        if self._swapper:  # a template's own text may be vaulted
            return self._swapper.value(results) if name == "template" else results
        for evaluation in self._running if name == "template" else ():
            evaluation.lookups.append(_Lookup(name, "", results))
        return results

    def _replay(self, wanted: _Lookup, swapper: Swapper) -> Any:
        """If a stand-in has changed the arguments, the results derive from a secret."""
        alike = [lookup for lookup in self._recorded if lookup.name == wanted.name]
        same = [lookup for lookup in alike if lookup.arguments == wanted.arguments]
        if not alike:
            raise InputError(f"the lookup {wanted.name} has not run with the real secrets")
        lookup = (same or alike)[0]
        if len(same or alike) > 1:
            self._recorded.remove(lookup)
        if lookup.error:
            raise lookup.error
        return swapper.value(lookup.results, is_secret=not same)

    def _read(self, name: str, value: Any) -> Any:
        if self._swapper:
            return self._swapper.variable(name, value)
        if (written := self._written(name)) is not None:
            for evaluation in self._running:
                evaluation.variables.append((name, written))
        return value

    def _examine(self, evaluation: _Evaluation) -> None:
        inputs = evaluation.inputs
        texts = [*raw_scalars(inputs), *inline_values(inputs)]
        secrets = {*self._redactor.secrets_within(texts), *filter(may_be_credential, named_credentials(inputs))}
        is_new = secrets != evaluation.secrets and (secrets or evaluation.has_unseen_inputs)
        evaluation.secrets = secrets
        if not is_new:
            return
        comparison = Comparison(evaluation.result, lambda: self._written_out(evaluation, secrets))
        derived = set()
        for alter in (of_the_same_form, of_another_form):
            swapper = Swapper(self._redactor, alter)
            other = self._with_stand_ins(evaluation, swapper)
            if not swapper.has_swapped and (other is not None or not secrets):
                break
            # Many a template cannot do with a secret of another form, and that tells nothing.
            derived |= comparison.derived(other, swapper.restore, only_if_alike=alter is of_another_form)
        self._redactor.add_derived(derived)

    def _written_out(self, evaluation: _Evaluation, secrets: set[str]) -> set[str]:
        """The texts of the template and of its variables that have nothing of a secret."""
        texts = set(raw_scalars([value for _name, value in evaluation.variables])) - secrets
        plain_texts = {text for text in texts if not self._redactor.secrets_within(text)}
        return {*raw_scalars(evaluation.template), *plain_texts}

    def _with_stand_ins(self, evaluation: _Evaluation, swapper: Swapper) -> Any:
        """None if the template fails with them."""
        self._swapper, self._recorded = swapper, list(evaluation.lookups)
        try:
            with _reading_variables_through(self._read), suppress(InputError):
                return plain(evaluation.again())
            return None
        finally:
            self._swapper = None


def _described(terms: Any, options: Mapping[str, Any]) -> str:
    with suppress(Exception):  # a lookup such as `first_found` takes terms that are undefined
        return repr(plain([terms, {name: value for name, value in options.items() if name != "variables"}]))
    return ""


@contextmanager
def _reading_variables_through(read: Callable[[str, Any], Any]) -> Iterator[None]:
    """Every template gets its variables from this method of Jinja's, also an included file or a variable's own."""
    Context.resolve_or_missing = _resolve  # type: ignore[method-assign,assignment]
    token = _READ.set(read)
    try:
        yield
    finally:
        _READ.reset(token)


def _resolve(context: Context, key: str) -> Any:
    read, value = _READ.get(), _RESOLVE(context, key)
    return read(key, value) if read else value
