---
minor_changes:
  - With no ``operator_image``, the operator runs on a stock Python image. See ``operator_python_image`` and
    ``operator_pip_index``. An operator on a built image keeps it.
  - The key ``metrics`` of ``ready``, ``wait_for`` and ``wait_ready`` gates on a Trial's numbers. Any ``field`` takes
    ``at_least`` and ``at_most``. A Trial that misses its ``goal`` gives a warning.
  - The key ``replace`` runs a Trial again that has failed or missed a bound. A rollback runs no Trial.
  - The module ``webhook_info`` audits the conversion webhooks of CRDs, and reports ``NoCABundle`` and ``OwnerLost``.
  - The module ``trial_info`` returns each Trial's ``job_kind``.
  - The operator serves ``controller_runtime_reconcile_total``, and ``leader_election_master_status`` has a ``name``.
bugfixes:
  - The role ``operator`` refuses to drop a kind that an unfinished Trial uses, or a MAC pool that is in use and was
    only left out.
  - A Trial's old result no longer passes for a changed spec while no webhook refuses the change.
  - Webhooks stay while the orphaned Pods of their manager still answer.
  - A Pod that has ended holds no MAC address, and one with ``network-status`` is given none.
  - A platform of which a teardown left only CRDs is reported as torn down, and not as ready.
  - The module ``trial_info`` warns of differing objectives only within a selection.
