---
breaking_changes:
  - Revisions are Secrets in the record's namespace. Give the installing account ``get``, ``create`` and ``delete`` on
    Secrets there, or it stores none. If you have a ``record_namespace`` of your own, check who can read its Secrets.
  - An install no longer uses a record outside kube-system that it was not told of. Set ``record_namespace`` in the
    platform file.
  - A rollback or a teardown that finds its record outside kube-system by searching touches, outside that namespace,
    only what has the platform's marks. To trust the record, set ``rollback_record_namespace`` or
    ``teardown_record_namespace``.
  - A saved plan has format 2, which binds every setting. A plan of format 1 is refused, so plan again, with the
    variables that the run will have.
  - A password that a chart draws no longer changes with the chart's values. To draw it anew, set ``install_rotate``.
  - A rollback no longer puts the old value of a rotated ``generated`` password back into the objects. To undo a rotation,
    write the old value into the Secret of generated values, and install.
  - An install refuses to put a generated value over a password that it finds. Copy that password into the Secret of generated
    values, or name the component in ``install_rotate``.
  - Snapshots, the claims that a StatefulSet is scaled away from, and claims and Namespaces that a cascade reaches on
    another cluster are guarded as data. To destroy them, name their kind in ``discard``.
  - A teardown keeps a Secret with a password that a chart drew, for as long as its namespace has data. To delete it all
    the same, name ``Secret`` in ``teardown_discard``.
security_fixes:
  - Revisions in ConfigMaps held any password that was not known as a secret, such as one from ``-e`` or a lookup.
    The next run moves them into Secrets. Rotate what was exposed to those who can read ConfigMaps in the record's
    namespace.
  - A tenant's record can no longer steer an administrator's teardown or rollback, or block an administrator's install.
minor_changes:
  - An account that may not read Secrets can plan a chart's first install and a rollback, and ``status`` no longer
    calls its platform unready.
  - Old revisions give way when a quota on Secrets is short.
bugfixes:
  - After an install that failed before any change, a rollback no longer undoes the install before it.
  - A rollback keeps present passwords, reads outputs again, restores configuration before its readers roll, lifts no
    protection, deletes no CRD, and restores a deleted Namespace's Secrets.
  - A chart's password stays while its data does, and a generated one follows a rename or a move.
  - A kept object is no longer deleted along with an owner of any kind, or by the cascade of the module ``application``.
  - Helm's stored release follows ``discard``, ``keep`` and adoption, and has the chart's values after a rollback.
  - A run that has waited for the lock renders its charts again.
  - An object that only mentions ``helm.sh/hook`` is installed, and ``helm.sh/resource-policy`` may have capitals.
  - A revision no longer keeps an object that its run has pruned after a task file, so a rollback does not bring that back.
  - A rollback accepts a revision in which a run with ``install_only`` has renamed a component that has outputs.
  - With ``install_only``, a run that pauses for a task file no longer prunes what its plan has held back.
  - "``helm uninstall`` leaves an object that owns a claim, as the guards would."
