"""What counts as a secret, and how text, diffs and results are masked."""

import base64
import html
import json
import shlex
import zlib
from urllib.parse import quote, quote_plus
from xml.sax.saxutils import escape

import pytest
import yaml
from ansible_collections.slipway.k8s.plugins.module_utils._ansible.results import failure_of, mask_result
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.result import Report, Result
from ansible_collections.slipway.k8s.plugins.module_utils._platform.review.diffs import diff_of
from ansible_collections.slipway.k8s.plugins.module_utils._redaction import MASK, Redactor, mask_diff, secrets_in

from tests.support.objects import config_map, secret

NEW, OLD = "Tr0ub&4dor 'é\"<\\n%41/+😀$Zq8", "Old&Xk7pass"
CHANGED = f"{MASK} (changed)"
COPY = "kubectl.kubernetes.io/last-applied-configuration"


def b64(text):
    return base64.b64encode(text.encode()).decode()


def knowing(*values):
    redactor = Redactor()
    redactor.add_vaulted(values)
    return redactor


SPELLINGS = {
    "plain": str,
    "url": quote,
    "form": quote_plus,
    "url twice": lambda it: quote(quote(it, safe="")),
    "json": json.dumps,
    "json twice": lambda it: json.dumps(json.dumps(it)),
    "go": lambda it: json.dumps(it, ensure_ascii=False).replace("<", "\\u003c").replace("&", "\\u0026"),
    "php": lambda it: json.dumps(it).replace("/", "\\/"),
    "python": lambda it: repr(it.encode()),
    "yaml double": lambda it: yaml.safe_dump(it, default_style='"', width=10),
    "yaml single": lambda it: yaml.safe_dump(it, default_style="'", allow_unicode=True, width=5),
    "shell": shlex.quote,
    "shell backslashes": lambda it: "".join(letter if letter.isalnum() else f"\\{letter}" for letter in it),
    "html": html.escape,
    "xml": lambda it: escape(it, {"'": "&apos;"}).encode("ascii", "xmlcharrefreplace").decode(),
    **{f"base64 after {start}": lambda it, start=start: b64(f"{start}{it}@x") for start in ("", "abc:", "user:")},
    "base64 for urls": lambda it: base64.urlsafe_b64encode(it.encode()).decode().rstrip("="),
    "base64 in a url": lambda it: quote(b64(it), safe=""),
    "base64 in lines": lambda it: base64.encodebytes(f"{'-' * 54}{it}".encode()).decode(),
    "registry login": lambda it: b64(json.dumps({"auth": b64(f"me:{it}")})),
    "hex": lambda it: it.encode().hex(),
    "upper hex": lambda it: it.encode().hex().upper(),
}


@pytest.mark.parametrize("value", [NEW, "it's&", "p@ss/w0rd", "пароль-секрет"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_any_spelling_is_found_and_masked(spelling, value):
    redactor, spelt = knowing(value), SPELLINGS[spelling](value).removesuffix("...\n").strip()
    assert redactor.holds_secret({"a": [1, f"x={spelt}"]})
    assert redactor.secrets_within({"a": [1, f"x={spelt}"]}) == {value}
    shown = redactor.text(f"before {spelt} after")
    assert shown.replace('"', "").replace("'", "") in (f"before {MASK} after", f"before b{MASK} after")
    refusal = f"spec.a: Invalid value: {json.dumps(f'some {spelt} thing')}: too odd"
    assert redactor.text(refusal) == f'spec.a: Invalid value: "{MASK}": too odd'


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("it says: correct horse bat...", f"it says: {MASK}..."),
        ("start ... battery staple, it says", f"start ... {MASK}, it says"),
        ('Forbidden\n-  Value: "old"\n+  Value: "horse"', f'Forbidden\n-  {MASK}\n+  Value: "{MASK}"'),
        ("correct%20horse%20battery%20staple", MASK),
        ("horses and a workhorse", "horses and a workhorse"),
        ("Deployment horse-web is ready", "Deployment horse-web is ready"),
        ("https://me:unknown@example.com", f"https://me:{MASK}@example.com"),
    ],
)
def test_text_that_others_wrote(text, shown):
    redactor = knowing("correct horse battery staple", "horse")
    redactor.add_public(["horse-web"])
    assert redactor.text(text) == shown


def env(**values):
    return {"env": [{"name": name, "value": value} for name, value in values.items()]}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"url": f"db?password={quote(OLD)}"}, {"url": f"db?password={quote(NEW)}"}),
        ({"args": ["-p", OLD]}, {"args": ["-v", "-p", NEW]}),
        (env(A=OLD, B="b"), env(B="b", A=NEW)),
        (env(A=OLD), env(B=NEW)),
        ({"one": OLD}, {"two": NEW}),
        ({"one": OLD}, {"one": "plain", "two": NEW}),
        ({"one": OLD, "two": "b"}, {"two": "b"}),
        ({"password": OLD}, {"password": ""}),
        ({"one": OLD, "theirs": b64(OLD)}, {"one": NEW, "theirs": b64(OLD)}),
        ({"one": OLD, COPY: "Xk7"}, {"one": NEW, COPY: "Xk7"}),
        ({"one": NEW}, {"one": OLD}),
        ({"one": OLD}, {"one": MASK}),
        ({"one": OLD}, {"one": {"inner": NEW}}),
    ],
)
def test_a_rotation_shows_neither_value_but_shows_a_change(before, after):
    old, new = mask_diff({**before, "image": "web:1"}, {**after, "image": "web:2"}, knowing(NEW))
    assert (old.pop("image"), new.pop("image")) == ("web:1", "web:2") and old != new
    assert not any(trace in str([old, new]) for trace in ("Xk7", "Tr0ub", b64(OLD)))


def test_a_password_is_masked_in_another_case_but_a_plain_word_is_not():
    shown = knowing(OLD, "Postgresql").text(f"{OLD.upper()} {OLD.lower()} postgresql")
    assert shown == f"{MASK} {MASK} postgresql"


def test_other_fields_stay_readable():
    same = {"password": NEW, "replicas": 3}
    old, new = mask_diff({**same, "a": "One-1", "args": ["--debug"]}, {**same, "a": "Two-2"}, knowing(NEW))
    assert old == {"password": MASK, "replicas": 3, "a": "One-1", "args": ["--debug"]}
    assert new == {"password": MASK, "replicas": 3, "a": "Two-2"}
    assert mask_diff({"a": "Gone-1"}, {}, Redactor()) == ({"a": "Gone-1"}, {})


def test_a_field_is_masked_before_it_is_shortened():
    before, after = (config_map("a", data={"long": f"{'x' * 1975} {value}"}) for value in (OLD, NEW))
    diff = diff_of("title", before, after, knowing(NEW))
    assert f"long: '{MASK}'" in diff["before"] and f"long: '{CHANGED}'" in diff["after"]


def test_a_large_object_shows_only_what_differs():
    def large(*arguments):
        return config_map("a", data={"same": "x" * 30_000}, spec=[{"name": "main", "args": list(arguments)}])

    diff = diff_of("title", large("-p", OLD), large("-v", "-p", NEW), knowing(NEW))
    assert yaml.safe_load(diff["before"]) == {"spec": {"[0]": {"args": {"[0]": "-p", "[1]": MASK}}}}
    assert yaml.safe_load(diff["after"]) == {"spec": {"[0]": {"args": {"[0]": "-v", "[1]": "-p", "[2]": CHANGED}}}}
    changed = {"data": {"b": CHANGED}, "stringData": {"b": CHANGED}}
    before, after = (secret("s", a="x" * 30_000, b=value) | {"data": {"b": b64(value)}} for value in (OLD, NEW))
    assert yaml.safe_load(diff_of("title", before, after, Redactor())["after"]) == changed


@pytest.mark.parametrize(
    ("variables", "secrets"),
    [
        ({"env": "production", "vault_namespace": "shop-eu1", "replicas": 3, "debug": True, "size": "10Gi"}, []),
        ({"colour": "blue", "where": "production", "secret_name": "db-login", "pullPolicy": "IfNotPresent"}, []),
        ({"db_password": "blue", "apiKey": "production", "pin": 1234}, ["blue", "production", "1234"]),
        ({"passwords": {"db": ["short"]}}, ["short"]),
        ({"motto": "swordfish", "x": "hunter2", "account": 123456789}, ["swordfish", "hunter2", "123456789"]),
        ({"name": "Zq8xYk3m", "url": "https://a.example/T0K3n"}, ["Zq8xYk3m", "https://a.example/T0K3n"]),
        ({"secretKeyRef": {"name": "db", "key": "password"}, "key": "swordfish"}, ["swordfish"]),
        (env(DB_PASSWORD="blue", COLOUR="green"), ["blue"]),
    ],
)
def test_what_a_vaulted_file_keeps_secret(variables, secrets):
    assert list(secrets_in(variables)) == secrets


def test_outputs_keep_their_values_unless_they_are_published_or_the_task_failed():
    outputs = {"message": f"a {NEW}", "host": "db"}
    result = {"outputs": outputs, "summary": {"outputs": outputs}, "changes": [NEW]}
    hidden = {"message": MASK, "host": "db"}
    shown = {"outputs": outputs, "summary": {"outputs": hidden}, "changes": [MASK], "holds_secrets": True}
    assert mask_result(result, knowing(NEW)) == shown
    assert mask_result({**result, "failed": True}, knowing(NEW))["outputs"] == hidden


def test_a_bugs_message_and_traceback_are_masked():
    result = mask_result(failure_of(KeyError(NEW)), knowing(NEW))
    assert result["msg"] == f"unexpected KeyError: '{MASK}'" and result["exception"] == f"KeyError: '{MASK}'\n"


def test_the_token_of_a_pause_holds_no_secret_message():
    token = Result("me", {"a": Report("a", message=f"got {NEW}")}).token(knowing(NEW))
    assert b"Tr0ub" not in zlib.decompress(base64.b64decode(token))
    assert Result.resumed(token).reports["a"].message == f"got {MASK}"
