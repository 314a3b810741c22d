# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What can go wrong with a throw-away control plane."""

from __future__ import annotations

from ...module_utils._errors import SlipwayError


class ControlPlaneError(SlipwayError):
    """Its programs could not be had or started. This says nothing about what was to run on it."""
