# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The benchmarks that time Slipway beside other tools."""

import sys

from tools.collection import ROOT

# The kubelet's stand-in is a part of the collection.
sys.path.append(str(ROOT / "collections"))
