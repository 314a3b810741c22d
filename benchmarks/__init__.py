# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Each benchmark runs as `python -m benchmarks.<name>` in the project's root."""

import sys

from tools.collection import ROOT

# The benchmarks, and the tests' helpers that they use, import the collection.
sys.path.append(str(ROOT / "collections"))
