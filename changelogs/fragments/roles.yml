---
minor_changes:
  - A plan and an install warn if a value of a Secret becomes empty, as when an environment variable is not set.
  - The new roles ``plan`` and ``status`` do what the playbooks of those names do, and register ``plan_result`` and
    ``status_result``. The playbook ``status`` also takes ``platform_file``.
  - The role ``install`` takes ``install_rotate``, the components whose charts draw their credentials anew.
  - The roles ``gitops`` and ``operator`` register ``gitops_result`` and ``operator_result``.
  - A platform file in a role can name the files of that role's ``templates/`` and ``tasks/``.
  - Templates have ``ansible_managed`` and the other variables of ``ansible.builtin.template``.
  - A key may be repeated with the same value, in a manifest and in a platform file.
  - An error in a template names its key or line, and says how to keep another tool's braces.
  - "``wait_ready`` and ``wait_gone`` take ``wait_timeout`` as another name for ``timeout``."
breaking_changes:
  - The collection's playbooks now run in the current folder, or in that of the playbook which imports them, and read its
    ``group_vars/`` and ``host_vars/``. Make a plan before the first install, to see whether those change anything.
  - A run is refused if Ansible would ignore a ``group_vars/`` or ``host_vars/`` beside the platform file. Run the command
    in that folder, or name an inventory there with ``-i``.
  - A password file inside the collection's ``playbooks/`` is refused. Before you upgrade the collection, move such files,
    and any backup that a task file wrote there, to the same relative path beside your platform file.
  - A task file that uses ``role_path`` is refused, since that named a folder of the collection. Use a relative path, or
    save your role's ``role_path`` with ``set_fact`` before you call Slipway.
  - Inside a role, a platform file or an approved plan is looked for in that role before the current folder. If both have a
    file of that name and you mean the latter, give its absolute path.
  - A run that a task file starts no longer takes the outer run's options, and refuses an extra variable that would be one
    of its own. Set its options in the task file, and the outer run's in the ``vars`` of its role.
  - The role ``operator`` ignores the variables of ``install`` and ``teardown``, except for the lock's timeout, the
    concurrency, the preflight and ``install_force_conflicts``. Read ``operator_result`` in place of ``install_result`` or
    ``teardown_result``. After the playbook ``plan``, read ``plan_result``.
  - "``install_timeout``, ``rollback_timeout`` and the option ``timeout`` of ``platform`` now also limit how long each
    component may take to become ready. To limit only a removal, list the component with ``state: absent`` and a
    ``timeout`` of its own."
bugfixes:
  - With ``operator_state`` or ``gitops_state`` set to ``absent``, an extra variable such as ``teardown_name`` no longer
    has another platform torn down.
  - A Slipway role in a task file no longer ends the outer run half done, with success.
  - A run's result and artifacts no longer hold anything of an earlier run, also if it fails before it starts.
  - Task files find the project's scripts and roles, and no longer write into the collection.
  - With a JSON callback, progress lines go to standard error. From an SSH host they are printed when the task ends.
  - The modules run under Mitogen.
  - The README's commands install the collection for a user who is not root, and leave the checkout alone. The AWX example
    installs it from Git, and its playbooks read the project's ``group_vars/``.
