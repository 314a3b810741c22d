"""The differential test: Helm 3, Helm 4 and Slipway play the same histories. docs/development.md describes it."""

import sys
from pathlib import Path

# pytest does this by itself, but `python -m tests.differential` does not.
sys.path.append(str(Path(__file__).resolve().parents[2] / "collections"))
