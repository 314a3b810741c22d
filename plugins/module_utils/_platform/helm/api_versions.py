# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Makes a chart that is rendered with no cluster see only the APIs that it is told of. It is pure.

`helm template` puts every API version that helm has ever known before those of `--api-versions`. A chart would take
policy/v1beta1 for served, and render what no cluster accepts.
"""

from __future__ import annotations

import re

_LIST = re.compile(rb"(?<=[\s(|{])(?:\$\w*)?(?:\.\w+)*\.Capabilities\.APIVersions\b")


def seeing_only_the_last(count: int, template: bytes) -> bytes:
    """The template with the last `count` entries of `.Capabilities.APIVersions` in the place of that list."""
    if b".Capabilities.APIVersions" not in template:
        return template
    return _LIST.sub(lambda found: b"(slice %s (sub (len %s) %d))" % (found[0], found[0], count), template)
