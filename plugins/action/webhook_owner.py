# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs webhook_owner on the control node where it can."""

from __future__ import annotations

from ..modules.webhook_owner import TASK
from ..plugin_utils._action.base import TaskAction


class ActionModule(TaskAction):
    TASK = TASK
