# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Argo CD's part of the table of readiness rules."""

from __future__ import annotations

from ..._readiness.rules import Rules
from .application import GROUP, application
from .application_set import application_set

APPLICATION = (GROUP, "Application")
APPLICATION_SET = (GROUP, "ApplicationSet")

ARGOCD_RULES: Rules = {APPLICATION: application, APPLICATION_SET: application_set}
