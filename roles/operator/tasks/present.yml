---
- name: Present | Refuse inputs that cannot work
  ansible.builtin.fail:
    msg: "{{ __operator_problems | join('; ') }}"
  when: __operator_problems | length > 0
  vars:
    __operator_bad_kinds: >-
      {{ __operator_kinds | reject('match', '[A-Z][A-Za-z0-9]*[.]v[0-9][a-z0-9]*([.][a-z0-9.-]*)?$') | list }}
    __operator_problems: >-
      {{ [
        operator_image and operator_python_image and 'give operator_image or operator_python_image, not both',
        operator_pip_index and operator_pip_index is not match('(https?|file)://[^ ]+$')
          and 'operator_pip_index must be a URL, such as https://mirror.example.com/simple',
        operator_replicas | int < 1 and 'operator_replicas must be at least 1',
        operator_trials | string | lower not in ['auto', 'true', 'false', 'yes', 'no']
          and 'operator_trials must be auto, true or false',
        __operator_bad_kinds
          and 'operator_trial_kinds: write ' ~ __operator_bad_kinds | join(', ') ~ ' as Kind.version.group, such as Job.v1.batch',
      ] | select | list }}

- name: Present | Check what this run would turn off
  ansible.builtin.include_tasks: dropping.yml
  when: (__operator_dropped_kinds + __operator_dropped_pool) | length > 0

- name: Present | Say that the built image stays
  ansible.builtin.debug:
    msg: >-
      The operator keeps its image, {{ __operator_built_image }}, so its code is not upgraded. Set operator_image for
      another, or operator_python_image={{ __operator_stock_image }} to run this collection's code on a stock image.
  when: __operator_keeps_image

- name: Present | Say why Trials are left to Katib
  ansible.builtin.debug:
    msg: >-
      Katib's controller runs in the namespace {{ __operator_katib | join(', ') }}, and two controllers must not run the
      same Trials. So the Trial CRD is left alone, and the operator's Trial reconciler stays off.
  when: __operator_yields_to_katib

- name: Present | Remember the role's folder, since role_path changes in the next role
  ansible.builtin.set_fact:
    __operator_folder: "{{ role_path }}"

- name: Present | Install the operator as a platform
  ansible.builtin.import_role:
    name: slipway.k8s.runner
    tasks_from: run.yml
  vars:
    __runner_role: operator
    __operator_options:
      definition: "{{ __operator_platform }}"
