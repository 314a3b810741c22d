"""An Ansible callback that writes each task's result, as a line of JSON, to the file named by TASK_LOG."""

import json
import os

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "task_log"

    def v2_runner_on_ok(self, result):
        self._write(result)

    def v2_runner_on_failed(self, result, ignore_errors=False):
        self._write(result, failed=True)

    def v2_runner_on_skipped(self, result):
        self._write(result, skipped=True)

    def v2_runner_on_unreachable(self, result):
        self._write(result, failed=True, unreachable=True)

    def _write(self, result, **outcome):
        values = result.result if hasattr(result, "result") else result._result  # public since ansible-core 2.19
        name = result.task_name.rpartition(" : ")[2]  # newer versions put the role's name first
        entry = {"name": name, "result": {"changed": False, "failed": False, **values, **outcome}}
        with open(os.environ["TASK_LOG"], "a", encoding="utf-8") as log:
            print(json.dumps(entry, default=str), file=log)
