# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A throw-away certificate authority."""

from __future__ import annotations

import contextlib
import datetime
import ipaddress
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

with contextlib.suppress(ImportError):  # ansible-core depends on it, but Ansible's import check runs without it
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID


class KeyPair(NamedTuple):
    cert_file: Path
    key_file: Path


class Authority:
    """Signs certificates that pass OpenSSL's strict checks, which Python 3.13 turns on."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _name(f"slipway-{uuid.uuid4().hex[:8]}", ())
        usage = x509.KeyUsage(True, False, False, False, False, True, True, False, False)  # sign data, certs, CRLs
        builder = self._builder(self._name, self._key).add_extension(x509.BasicConstraints(True, None), True)
        self.ca_file = self._save(builder.add_extension(usage, True), self._key).cert_file

    def issue(self, user: str, groups: Iterable[str] = (), hosts: Iterable[str] = ()) -> KeyPair:
        """A certificate for a client, or for a server at `hosts`."""
        key = ec.generate_private_key(ec.SECP256R1())
        usage = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH])
        builder = self._builder(_name(user, groups), key).add_extension(usage, False)
        if names := [_host(host) for host in hosts]:
            builder = builder.add_extension(x509.SubjectAlternativeName(names), False)
        return self._save(builder, key)

    def _builder(self, subject: x509.Name, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
        now = datetime.datetime.now(datetime.timezone.utc)
        return (
            x509.CertificateBuilder()
            .subject_name(subject)
            .issuer_name(self._name)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - datetime.timedelta(hours=1))
            .not_valid_after(now + datetime.timedelta(days=30))
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), False)
        )

    def _save(self, builder: x509.CertificateBuilder, key: ec.EllipticCurvePrivateKey) -> KeyPair:
        stem = self._directory / uuid.uuid4().hex[:12]
        pair = KeyPair(stem.with_suffix(".crt"), stem.with_suffix(".key"))
        pem = serialization.Encoding.PEM
        pair.cert_file.write_bytes(builder.sign(self._key, hashes.SHA256()).public_bytes(pem))
        pair.key_file.touch(mode=0o600)
        pair.key_file.write_bytes(
            key.private_bytes(pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())
        )
        return pair


def _name(user: str, groups: Iterable[str]) -> x509.Name:
    organizations = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups]
    return x509.Name([*organizations, x509.NameAttribute(NameOID.COMMON_NAME, user)])


def _host(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
