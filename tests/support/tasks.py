"""Runs a module's task in this process: the same validation and code as under Ansible, without its start-up."""

import importlib
import json
import os

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.slipway.k8s.plugins.module_utils._ansible.task import Surroundings, perform
from ansible_collections.slipway.k8s.plugins.plugin_utils._action.worker import run_program


def run_task(sandbox, module, check=False, diff=False, show=None, prepared=None, **options):
    """The result, which always has `changed`, `failed`, `history` and `warnings`. `sandbox` may be a FaultProxy.

    `show` is called with each progress line.
    """
    task = importlib.import_module(f"ansible_collections.slipway.k8s.plugins.modules.{module}").TASK
    if not {"kubeconfig", "host", "connection"} & set(options):
        options["kubeconfig"] = sandbox.kubeconfig
    checked = ArgumentSpecValidator(task.argument_spec, **task.constraints).validate(_as_sent(options))
    if checked.error_messages:
        return {"changed": False, "failed": True, "msg": checked.errors.msg, "history": [], "warnings": []}
    warnings = []
    environment = {**os.environ, "PATH": sandbox.env()["PATH"]}
    sent = {key: it if callable(it) else _as_sent(it) for key, it in (prepared or {}).items()}
    surroundings = Surroundings(environment, run_program, warnings.append, show, check, diff, sent)
    result = perform(task, checked.validated_parameters, surroundings)
    return {"failed": False, "warnings": warnings, **json.loads(json.dumps(result))}


def _as_sent(value):
    return json.loads(json.dumps(value, default=str))
