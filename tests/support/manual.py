"""Reads the manual's pages: their code blocks, their commands, and the output that they show."""

import re
from typing import NamedTuple

from ansible_collections.slipway.k8s.plugins.module_utils._platform.model.component import COMPONENT_KEYS

from tools.collection import ROOT

MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
_DIFFERS_BETWEEN_RUNS = (
    r"\d+\.\ds",  # seconds
    r"\d{4}-\d\d-\d\dT[\d:]+Z",  # a date
    r"\S+@\S+",  # who ran it
    r"\|[ #]+\|",  # a bar of the timeline
    r"\d+(\.\d+){3}(:\d+)?",  # an address
    r"(?<= )/\S+",  # a scratch folder
    r"\b[a-z]+-[0-9a-z]{8,10}-[0-9a-z]{5}\b",  # a Pod's name
    r"(?<=used: )[\w.=]+",  # how much of a quota is in use at one moment of a rollout
    r"(?<=on Kubernetes )v[\d.]+",  # the sandbox's version
)
_VARYING = re.compile("|".join(_DIFFERS_BETWEEN_RUNS))


class File(NamedTuple):
    """A code block whose first line is a comment with a file's name."""

    name: str
    text: str


class Command(NamedTuple):
    """A line of a `console` block that starts with `$`, and the lines after it."""

    line: str
    shown: list[str]


def code_blocks(page):
    """The language and the text of each."""
    return re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def blocks(page, language):
    return [text for found, text in code_blocks(page) if found == language]


def as_platform(shown):
    """A platform around an example that is a part of one, or None for any other YAML."""
    if isinstance(shown, list):
        is_task = any("." in key or key == "hosts" for key in shown[0])
        return None if is_task else {"name": "p", "components": shown}
    if "apiVersion" in shown:
        return None
    if "components" in shown:
        return {"name": "p", **shown}
    is_component = shown.keys() & set(COMPONENT_KEYS)
    return {"name": "p", "components": [{"name": "c", **shown}]} if is_component else None


def console_commands(text):
    parts = re.split(r"^\$ ", text.replace("\\\n", ""), flags=re.MULTILINE)[1:]
    return [Command(line, shown) for line, *shown in map(str.splitlines, parts)]


def files_and_commands(page):
    """In the order in which a reader meets them."""
    for language, text in code_blocks(page):
        if language == "console":
            yield from console_commands(text)
        elif named := re.match(r"# (\S+)\n(.*)", text, re.DOTALL):
            yield File(*named.groups())


def missing(shown, printed):
    """The first of the shown lines that was not printed in its turn. The width of a column does not count."""
    rest = (_VARYING.sub("*", line).split() for line in printed)
    return next((line for line in shown if _VARYING.sub("*", line).split() not in rest), None)
