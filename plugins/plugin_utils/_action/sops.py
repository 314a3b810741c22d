# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Files that SOPS has encrypted. The program `sops` decrypts them from one pipe into another."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from ...module_utils._errors import InputError
from ...module_utils._manifests.reader import decode, read_as_helm
from ...module_utils._platform.model.fields import leaves
from .worker import run_program

_MARK = "ENC[AES256_GCM,"
_CIPHERTEXT = re.compile(r"ENC\[AES256_GCM,data:[\w+/=]+,iv:[\w+/=]{44},tag:[\w+/=]{24},type:\w+\]")
#: The operators that have this kind decrypt it inside the cluster, so it is applied as it is.
_DECRYPTED_IN_THE_CLUSTER = "SopsSecret"

#: How sops writes a document that had nothing in it, as after a last `---`.
_EMPTY_DOCUMENT = re.compile(rb"^{}$", re.MULTILINE)

_NO_KEY = 128
_EDITED = "it was changed after it was encrypted. Restore it, and make the change with `sops edit`"
#: With these exit codes, the message of sops may quote a value or a checksum of the values.
_QUOTING_FAILURES = {4: "its content cannot be written out", 24: _EDITED, 25: _EDITED, 51: _EDITED}
_AGE_KEY = re.compile(r"AGE-(?:SECRET-KEY|PLUGIN)-[\w-]+", re.IGNORECASE)

#: A text or a number, with the keys of the mappings that lead to it.
_Value = tuple[tuple[str, ...], str]


@dataclass(frozen=True)
class EncryptedFile:
    """A file as SOPS has written it."""

    text: str
    place: str
    documents: list[Any]
    #: The name that sops has for its format: yaml, json, or binary for a file that it has encrypted in one piece.
    format: str

    @property
    def shows_metadata(self) -> bool:
        """Whether the kind and the metadata of each of its objects can be read without a key."""
        parts = [[body.get(key) for key in ("apiVersion", "kind", "metadata", "items")] for body in self.documents]
        return self.format != "binary" and not _has_ciphertext(parts)

    def decrypt(self) -> bytes:
        if not shutil.which("sops"):
            raise InputError(
                f"{self.place} is encrypted by SOPS, but the program `sops` is not on the control node's PATH"
            )
        # This form of the command works in old versions too.
        command = ["sops", "--decrypt", "--input-type", self.format, "--output-type", self.format, "/dev/stdin"]
        try:
            code, output, errors = run_program(command, self.text.encode(), {})
        except OSError as error:
            raise InputError(f"cannot decrypt {self.place}: cannot run `sops`: {error.strerror}") from error
        if code:
            raise InputError(f"cannot decrypt {self.place}: {_explained(code, errors.decode(errors='replace'))}")
        return _EMPTY_DOCUMENT.sub(b"", output) if self.format == "yaml" else output

    def secrets_among(self, decrypted: bytes | str) -> list[str]:
        """The values of the decrypted text that the encrypted file does not show."""
        shown = set(_values_of(self.documents))
        return [text for keys, text in _values_of(_documents_in(decrypted, self.place)) if (keys, text) not in shown]


def encrypted_file(data: bytes, place: str) -> EncryptedFile | None:
    """None for any other file. The content decides, since no name is usual for such a file."""
    text = decode(data, place)
    if _MARK not in text:
        return None
    try:
        documents = _documents_in(text, place)
    except InputError:
        if place.endswith(".j2"):  # a template need not be YAML until it is rendered
            return None
        raise
    if not any(map(_is_encrypted, documents)):
        has_metadata = any(keys[-2:] == ("sops", "mac") for keys, _value in leaves(documents))
        if _has_ciphertext(documents) and not has_metadata:
            raise InputError(f"{place} has values that SOPS has encrypted, but has lost its section `sops`. Restore it")
        return None
    if not all(map(_is_encrypted, documents)):
        raise InputError(f"SOPS has encrypted only some documents of {place}. Move the others to a file of their own")
    if not text.lstrip().startswith("{"):
        return EncryptedFile(text, place, documents, "yaml")
    is_one_piece = documents[0].keys() == {"data", "sops"} and not place.lower().endswith(".json")
    return EncryptedFile(text, place, documents, "binary" if is_one_piece else "json")


def refuse_encrypted(body: Any, place: str) -> None:
    """For what does not come straight from a local file. Its ciphertext would be installed in place of its values."""
    if _is_encrypted(body):
        raise InputError(
            f"{place} is encrypted by SOPS. Only a local file that is itself listed in `manifests`, "
            "`values_files` or `patches` is decrypted"
        )


def _documents_in(text: bytes | str, place: str) -> list[Any]:
    """A values file may have a key twice."""
    return [body for body, _place in read_as_helm(text, place)]


def _is_encrypted(body: Any) -> bool:
    if not isinstance(body, dict) or body.get("kind") == _DECRYPTED_IN_THE_CLUSTER:
        return False
    return isinstance(body.get("sops"), dict) and str(body["sops"].get("mac")).startswith(_MARK)


def _has_ciphertext(content: Any) -> bool:
    return any(isinstance(value, str) and _CIPHERTEXT.fullmatch(value) for _keys, value in leaves(content))


def _values_of(documents: Iterable[Any]) -> Iterator[_Value]:
    """A list's indexes are left out, because SOPS turns a comment in a list into an item."""
    for body in documents:
        is_object = isinstance(body, dict) and {"apiVersion", "kind", "metadata"} <= body.keys()
        for keys, value in leaves(body):
            is_type = is_object and keys in (("apiVersion",), ("kind",))
            if not (is_type or value is None or isinstance(value, bool)):
                yield tuple(key for key in keys if isinstance(key, str)), str(value)


def _explained(code: int, errors: str) -> str:
    if code in _QUOTING_FAILURES:
        return _QUOTING_FAILURES[code]
    # The lines of its log quote the file's comments.
    lines = (line.strip(" -|") for line in errors.splitlines() if not line.startswith("[SOPS]"))
    said = _AGE_KEY.sub("********", " ".join(filter(None, lines)))[:2000]
    if code == _NO_KEY:
        return f"sops has no key for it. Give it one on the control node, as with SOPS_AGE_KEY_FILE. It says: {said}"
    return f"sops failed with exit code {code}: {said}"
