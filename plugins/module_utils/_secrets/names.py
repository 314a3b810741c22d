# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Tells from the name of a field, a variable or a flag whether it holds a credential."""

from __future__ import annotations

import re
from functools import lru_cache

# These count anywhere in a name, also at the end of a longer word, as in PGPASSWORD.
_CREDENTIAL = re.compile(
    r"\w*(?:password|passwd|passphrase|apikey|accesskey|secretkey|privatekey|token|credential)s?|\w*secret"
    r"|(?:require|db|bind|key|store|keystore|admin|root|user|smtp)?(?:pass|pwd|pw)|creds"
)
# These count only as the last word.
_CREDENTIAL_AT_THE_END = frozenset(("salt", "pin", "authorization", "masterauth"))
_KINDS_OF_KEY = frozenset(
    (
        *("access", "account", "api", "app", "auth", "client", "cookie", "deploy", "encrypt", "encryption", "hmac"),
        *("jwt", "licence", "license", "master", "private", "secret", "session", "shared", "signing", "ssh", "tls"),
    )
)
# Among environment variables it is the other way round: STRIPE_KEY is the rule, and these are the exceptions.
_PLAIN_KINDS_OF_KEY = frozenset(
    ("annotation", "cache", "config", "label", "partition", "primary", "public", "routing", "sort", "topology")
)
# With one of these as its last word, a name refers to a credential or describes one.
_DESCRIBES = re.compile(
    r"(?:name|namespace|ref|reference|id|arn|file|filename|path|dir|directory|folder|location|url|uri|endpoint|host"
    r"|port|addr|address|server|provider|class|store|source|backend|engine|driver|helper|command|plugin|mount|volume"
    r"|type|kind|mode|method|format|encoding|encryption|algorithm|scheme|policy|strategy|version|length|size|count"
    r"|limit|ttl|age|lifetime|duration|timeout|interval|period|second|minute|hour|day|expiry|expiration|validity"
    r"|time|timestamp|enabled|disabled|required|header|field|label|annotation|selector|prefix|suffix|audience|issuer"
    r"|scope|claim|user|username|email|hint|description|checksum|stdin|env|var|sh|py|js|lua|html|template|tpl|tmpl)s?"
)
# So does a name that has one of these before the credential.
_REFERS = frozenset(
    ("existing", "use", "enable", "disable", "allow", "skip", "no", "max", "min", "num", "checksum", "automount")
)
# Before `secret`, these say that a Secret of Kubernetes is meant.
_KINDS_OF_SECRET = frozenset(("tls", "ssl", "ca", "cert", "certs", "certificate", "pull", "from"))
# A switch, a file's path, or a placeholder for a value that is kept elsewhere.
_NO_CREDENTIAL = re.compile(
    r"|(?i:true|false|yes|no|on|off|none|null|<nil>|enabled|disabled)|/(?:[a-z.]*|Users)(?:/[\w.@-]*)*"
    r"|\$\(.*\)|\$(?:__\w+)?\{.*\}|\$[A-Z_][A-Z\d_]*|\{\{.*\}\}|\*{8}.*"
)


def holds_credential(name: str, value: str) -> bool:
    return names_credential(name) and may_be_credential(value)


def may_be_credential(value: str) -> bool:
    return not _NO_CREDENTIAL.fullmatch(value.strip())


@lru_cache(maxsize=4096)
def names_credential(name: str) -> bool:
    """`DB_PASSWORD` and `--api-key` do. `secretName` and `--password-file` only refer to a credential."""
    domain, _slash, own_name = name.rpartition("/")
    words = words_of(own_name).split()
    if not words or _DESCRIBES.fullmatch(words[-1]) or "checksum" in domain:
        return False
    if words[-1] in ("key", "keys"):
        return _names_secret_key(words, is_variable=own_name.isupper())
    for index, word in enumerate(words):
        before = words[:index]
        if word == "secret" and ("." in domain or _KINDS_OF_SECRET.intersection(before[-1:])):
            continue
        if _CREDENTIAL.fullmatch(word) or (word == "key" and _KINDS_OF_KEY.intersection(before[-1:])):
            return _REFERS.isdisjoint(before)
    return words[-1] in _CREDENTIAL_AT_THE_END


def words_of(name: str) -> str:
    """`dbPassword`, `db_password` and `DB-PASSWORD` all give "db password"."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[^A-Za-z]+", " ", name).lower().strip()


def _names_secret_key(words: list[str], is_variable: bool) -> bool:
    """In Kubernetes a key is mostly that of a label or of a Secret's entry, as in `topologyKey` and `passwordKey`."""
    if len(words) < 2 or not _REFERS.isdisjoint(words):
        return False
    return words[-2] in _KINDS_OF_KEY or (is_variable and words[-2] not in _PLAIN_KINDS_OF_KEY)
