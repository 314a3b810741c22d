"""What is masked, and what shows, because of where it stands. The Redactor knows none of these credentials."""

import json

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._ansible.results import mask_again, mask_result
from ansible_collections.slipway.k8s.plugins.module_utils._platform.review.diffs import diff_of, field_changes
from ansible_collections.slipway.k8s.plugins.module_utils._redaction import (
    MASK,
    Redactor,
    mask_diff,
    without_parsers_quotations,
)
from ansible_collections.slipway.k8s.plugins.module_utils._secrets.names import names_credential

from tests.support.objects import config_map, deployment, secret

OLD, NEW = "Xk29fjw0qpl3", "Wm48dhs7ay1c"
CHANGED = f"{MASK} (changed)"


def knowing(*values):
    redactor = Redactor()
    redactor.add_vaulted(values)
    return redactor


CREDENTIALS = """
    password DB_PASSWORD PGPASSWORD adminPassword MYSQL_PWD smtp_pass DB_PASSWORD_OLD --password api-token GITHUB_TOKEN
    clientSecret JWT_SECRET SECRET_KEY SECRET_KEY_BASE AWS_SECRET_ACCESS_KEY apiKey --api-key STRIPE_KEY tls.key
    privateKey passphrase credentials requirepass Authorization spring.datasource.password example.com/api-token
"""
REFERENCES = """
    secretName existingSecret existingSecretPasswordKey passwordKey --password-file DB_PASSWORD_FILE TOKEN_URL
    tokenExpirationSeconds secretNamespace --tls-secret imagePullSecret AWS_ACCESS_KEY_ID topologyKey key PUBLIC_KEY
    checksum/secret max_tokens automountServiceAccountToken cert-manager.io/inject-ca-from-secret bypass ssl-passthrough
    secrets PASSWORD_MIN_LENGTH --authorization-mode rotate-password.sh
"""


def test_a_name_says_whether_it_holds_a_credential_or_only_refers_to_one():
    assert [name for name in CREDENTIALS.split() if not names_credential(name)] == []
    assert [name for name in REFERENCES.split() if names_credential(name)] == []


PLACES = [
    {"password": "VALUE"},
    {"env": [{"name": "DB_PASSWORD", "value": "VALUE"}]},
    {"args": ["--verbose", "--token=VALUE"]},
    {"args": ["--password", "VALUE", "--verbose"]},
    {"command": ["env", "API_KEY=VALUE", "serve"]},
    {"command": ["sh", "-c", "migrate --db-password VALUE --all"]},
    {"command": ["sh", "-c", "curl -H 'Authorization: Bearer VALUE"]},
    {"passwords": {"db": "VALUE"}},
    {"password": {"value": "VALUE"}},
    {"extra": [{"apiVersion": "v1", "kind": "Secret", "stringData": {"licence": "VALUE"}}]},
    {"dsn": "host=db password=VALUE sslmode=require"},
    {"url": "https://example.com/hook?token=VALUE"},
    {"app.yaml": "host: db\npassword: VALUE and more\nport: 1\n"},
    {"app.yaml": "password: |\n  VALUE\n  more\nport: 1\n"},
    {"app.yaml": "env:\n- name: API_TOKEN\n  value: VALUE\n"},
    {"app.json": '{"host": "db", "client_secret": "a \\" VALUE", "port": 1}'},
    {"app.json": '[{"name":"DB_PASSWORD","value":"VALUE"}]'},
    {"app.ini": "[db]\nadmin_password = VALUE\nport = 1\n"},
    {"app.env": "export DB_PASSWORD='a VALUE'\nPORT=1\n"},
    {"init.sql": "CREATE USER app WITH PASSWORD 'VALUE';"},
    {"redis.conf": "port 1\nrequirepass VALUE\n"},
    {"app.xml": "<db><password>VALUE</password></db>"},
    {"pem": "-----BEGIN EC PRIVATE KEY-----\nVALUE\n-----END EC PRIVATE KEY-----\n"},
]


@pytest.mark.parametrize("place", PLACES, ids=str)
def test_a_credential_is_masked_on_both_sides_and_its_change_shows(place):
    before, after = (json.loads(json.dumps(place).replace("VALUE", value)) for value in (OLD, NEW))
    old, new = map(json.dumps, mask_diff(before, after, Redactor()))
    assert OLD not in old + new and NEW not in old + new
    assert new.replace(CHANGED, MASK) == old and CHANGED in new
    assert mask_diff(after, after, Redactor()) == (json.loads(old),) * 2
    assert mask_diff({}, after, Redactor())[1] == mask_diff(after, {}, Redactor())[0] == json.loads(old)


def test_an_address_shows_without_its_password_until_it_changes():
    before, after = ({"url": f"postgres://app:p@{value}@db/shop"} for value in (OLD, NEW))
    assert mask_diff(before, before, Redactor())[1] == {"url": f"postgres://app:{MASK}@db/shop"}
    assert mask_diff(before, after, Redactor()) == ({"url": MASK}, {"url": CHANGED})


def test_the_rest_of_a_file_stays_readable():
    before, after = ({"app.yaml": f"host: {host}\npassword: {OLD}\nport: 1\n"} for host in ("one", "two"))
    assert mask_diff(before, after, Redactor())[1] == {"app.yaml": f"host: two\npassword: {MASK}\nport: 1\n"}


@pytest.mark.parametrize(
    "data",
    [
        {"env": [{"name": "DB_PASSWORD", "valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}}]},
        {"env": [{"name": "DB_PASSWORD", "value": "$(FROM_SECRET)"}, {"name": "USE_TOKEN", "value": "always"}]},
        {"volumes": [{"name": "token", "secret": {"secretName": "db", "defaultMode": 420}}]},
        {"args": ["--token=/var/run/token", "--password-file=x", "--api-key", "--verbose"]},
        {"script": 'PGPASSWORD=$FROM_SECRET psql -h db\nTOKEN=$(cat /token)\nlogin --password "${A}"'},
        {"data": [{"secretKey": "url", "remoteRef": {"key": "db"}}]},
        {"app.yaml": "password: ${DB_PASSWORD}\ntoken:\n  ttl: 5m\nsecret: {name: db}\n"},
    ],
    ids=str,
)
def test_what_only_refers_to_a_credential_shows(data):
    assert mask_diff({}, data, Redactor()) == ({}, data)


def test_names_kinds_keys_and_images_show_although_secrets_spell_them():
    def web(tag):
        return deployment("postgres", image=f"postgres:{tag}", env=[{"name": "A", "value": "main"}])

    old, new = web("16.1-alpine"), web("17.2-alpine")
    redactor = knowing("postgres", "17.2-alpine", "Deployment", "containers", "main")
    for text in ("postgres:17.2-alpine", "kind: Deployment", "containers:", f"value: '{MASK}'"):
        assert text in diff_of("title", old, new, redactor)["after"]
    [change] = field_changes(old, new, redactor)
    assert (change["before"], change["after"]) == ("postgres:16.1-alpine", "postgres:17.2-alpine")


@pytest.mark.parametrize("key", ["name", "image", "kind"])
def test_an_entry_of_a_config_map_is_no_name_whatever_its_key(key):
    assert mask_diff({}, config_map("a", data={key: NEW}), knowing(NEW))[1]["data"] == {key: MASK}


def test_a_key_is_a_name_only_in_a_reference():
    data = {"secret": {"key": NEW}, "secretKeyRef": {"key": NEW}}
    assert mask_diff({}, data, knowing(NEW))[1] == {**data, "secret": {"key": MASK}}


def test_a_changed_flag_shows_beside_a_secret():
    before, after = ({"args": [f"--to=https://a.example/V{it}", f"--licence={NEW}"]} for it in (1, 2))
    assert mask_diff(before, after, knowing(NEW))[0] == {"args": ["--to=https://a.example/V1", f"--licence={MASK}"]}


def test_a_secrets_settings_hide_nothing_else():
    redactor = Redactor()
    file = f'{{\n"type": "prometheus",\n"password": "{OLD}"\n}}'
    redactor.add_secret(secret("s", DB_PORT="5432", admin_user="admin", file=file, other="horse"))
    plain = {"port": 5432, "url": "/api/admin/reload", "board": '{\n"type": "prometheus",\n}'}
    assert mask_diff({}, {**plain, "a": OLD, "b": "horse"}, redactor)[1] == {**plain, "a": MASK, "b": MASK}


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("app: update Deployment shop/db: ready", "app: update Deployment shop/db: ready"),
        ('Invalid value: "update"', f'Invalid value: "{MASK}"'),
        ("Pod postgres-db-0 cannot pull postgres:17", "Pod postgres-db-0 cannot pull postgres:17"),
        ("cannot log in with postgres", f"cannot log in with {MASK}"),
        (f"cannot log in with {OLD}", f"cannot log in with {MASK}"),
        (f"run with --token={NEW}: failed", f"run with --token={MASK}: failed"),
        ("cannot get token: connection refused", "cannot get token: connection refused"),
        ("mysql -pS3cretPw991 -phorse", f"mysql -p{MASK} -p{MASK}"),
        ("userS3cretPw991x", f"user{MASK}x"),
    ],
)
def test_a_message(text, shown):
    redactor = knowing("update", "ready", "Deployment", "postgres", "S3cretPw991", "horse")
    redactor.add_secret(deployment("postgres-db", image="postgres:17", env=[{"name": "PASSWORD", "value": OLD}]))
    assert redactor.text(text) == shown


@pytest.mark.parametrize("mask", [mask_result, mask_again])
def test_a_plans_own_words_are_never_masked(mask):
    change = {"action": "update", "cause": "definition", "kind": "Widget", "name": "horse", "note": f"got {NEW}"}
    shown = mask({"plan": {"changes": [change]}}, knowing("update", "definition", "Widget", "horse", NEW))
    assert shown["plan"]["changes"] == [{**change, "note": f"got {MASK}"}]


def test_the_controller_masks_what_another_host_was_not_told():
    field = {"path": "data.a", "before": NEW, "after": "other"}
    result = {"diff": [{"before": f"a: {NEW}\n"}], "plan": {"changes": [{"fields": [field]}]}}
    assert NEW not in str(mask_again(result, knowing(NEW)))


@pytest.mark.parametrize("control", ["\x1b[2J", "\x9b2J", "\r", "\u202e", "\x07"])
def test_control_characters_reach_no_terminal(control):
    diff = diff_of(f"create Role a{control}\nb", None, config_map("a", data={"a": f"x{control}"}), Redactor())
    result = mask_result({"msg": f"no{control}\nway", "diff": [diff], "report": [control]}, Redactor())
    assert all(text.isprintable() for text in (diff["after_header"], *result["report"]))
    assert all(line.isprintable() for line in (result["msg"] + diff["after"]).split("\n"))
    assert result["msg"].endswith("\nway")


def test_a_charts_own_error_keeps_its_words():
    error = 'execution error at (app/templates/a.yaml:1:3): set "auth.password" or `existingSecret`'
    assert without_parsers_quotations(error) == error
