# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The words in which Slipway and Kubernetes report. A message shows them even if some secret is the same word."""

from __future__ import annotations

_ACTIONS = """
    install uninstall upgrade teardown rollback plan status create update replace delete run forget leave keep adopt
    prune apply patch restart rotate sync refresh wait
"""
_RESULTS = """
    created updated replaced deleted changed unchanged adopted pruned kept applied installed planned gone skipped paused
    started waiting ready progressing failed succeeded terminating unknown pending running complete completed available
    unavailable healthy degraded synced missing suspended forbidden invalid error warning timeout
"""
_NOUNS = """
    slipway kubernetes cluster server platform component components object objects definition drift change changes
    revision record lock hook chart release values manifest output namespace name kind image container replicas
    metadata spec data template field token password secret
"""
_KINDS = """
    pod deployment statefulset daemonset replicaset job cronjob service ingress configmap serviceaccount role
    rolebinding clusterrole clusterrolebinding persistentvolumeclaim customresourcedefinition application trial
"""

#: In lower case.
VOCABULARY = frozenset(f"{_ACTIONS} {_RESULTS} {_NOUNS} {_KINDS}".split())
