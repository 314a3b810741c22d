# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Bounds on one file. They are far above real manifests, and stop a wrong or hostile file early."""

from __future__ import annotations

MAX_BYTES = 64 * 1024 * 1024
# Real CRDs nest some 30 levels. This leaves room on Python's stack for code that recurses over an object.
MAX_DEPTH = 200
MAX_ALIAS_VALUES = 1_000_000
MAX_ALIAS_CHARACTERS = MAX_BYTES

TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"
TOO_MANY_VALUES = f"aliases expand to more than {MAX_ALIAS_VALUES:,} values"
TOO_MANY_CHARACTERS = f"aliases expand to more than {MAX_ALIAS_CHARACTERS:,} characters"
NO_ANCHOR = "an alias has no finished anchor above it in its document; quote text that starts with *"
