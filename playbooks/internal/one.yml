---
# What install.yml and its neighbours import for a single host. They set __slipway_role and __slipway_title.
# Their defaults serve only a syntax check of this file alone.
- name: "{{ __slipway_title | default('') }}"
  hosts: "{{ lookup('slipway.k8s.hosts_in_project', slipway_hosts | default('localhost', true), single=true) }}"
  gather_facts: false
  vars:
    __slipway_playbook: true
  roles:
    - role: slipway.k8s.{{ __slipway_role | default('status') }}
