"""Helm and Slipway, each of which plays a history in a namespace of its own."""

import json
import os
import subprocess
from unittest import mock

from tests.differential.charts import PLAYER
from tests.support import platforms
from tools.sandbox.programs import helm_3_programs


class HelmPlayer:
    def __init__(self, name, sandbox, programs, namespace, folder):
        self.name, self.namespace = name, namespace
        self._sandbox, self._programs, self._folder = sandbox, programs, folder / namespace
        self._environment = {**sandbox.env(), "KUBECONFIG": str(sandbox.kubeconfig)}

    def play(self, step):
        """Returns the error, which is empty if the step has succeeded."""
        if step.action == "repeat":
            return ""
        if step.action in ("rollback", "uninstall"):
            return self._helm(step.action, *step.flags)
        chart, values_files = self._write(step, is_split=self._programs == helm_3_programs())
        (last := chart.with_name("last.json")).write_text(json.dumps(step.values))
        values = [f"--values={path}" for path in (*values_files, last)]
        command = ["install", "--replace"] if step.action == "retry" and step.event == "install" else ["upgrade", "-i"]
        return self._helm(command[0], chart, command[1], *values, "--disable-openapi-validation", *step.flags)

    def _helm(self, command, *arguments):
        words = [self._programs / "helm", command, "app", *arguments, f"--namespace={self.namespace}", "--timeout=2m"]
        done = subprocess.run(words, env=self._environment, capture_output=True, text=True)
        return done.stderr or "it has failed" if done.returncode else ""

    def _write(self, step, is_split=False):
        """Returns the chart's folder and the values files. With `is_split`, each document has a file of its own."""
        folder = self._folder / f"edition-{step.values['edition']}"
        files = {f"chart/{path}": text for path, text in step.files.items()}
        texts = [part for text in step.values_files for part in (text.split("\n---") if is_split else [text])]
        values = {f"values-{number}.yaml": text for number, text in enumerate(texts)}
        for path, text in {**files, **values}.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(text.replace(PLAYER, self.namespace).encode())
        return folder / "chart", [str(folder / path) for path in values]


class SlipwayPlayer(HelmPlayer):
    """It renders with the helm of `programs`, and runs the same one where a step is by helm."""

    _adopts = None

    def play(self, step):
        if self._adopts is None:
            self._adopts = step.by_helm
        if step.by_helm:
            return super().play(step)
        with mock.patch.dict(os.environ, PATH=f"{self._programs}{os.pathsep}{os.environ['PATH']}"):
            result = self._run(step)
        if step.action == "repeat" and result["changed"]:
            return f"it has changed something: {result['history']}"
        return result["msg"] if result["failed"] else ""

    def _run(self, step):
        if step.action == "rollback":
            return platforms.rollback(self._sandbox, self.namespace)
        if step.action == "uninstall":
            return platforms.teardown(self._sandbox, self.namespace)
        chart, values_files = self._write(step)
        helm = {"chart": str(chart), "values": step.values, **({"values_files": values_files} if values_files else {})}
        app = platforms.component("app", helm=helm, adopt=self._adopts)
        return platforms.install(self._sandbox, platforms.platform(self.namespace, self.namespace, app, timeout=120))
