---
- name: Render and check a platform with no cluster
  hosts: "{{ lookup('slipway.k8s.hosts_in_project', slipway_hosts | default('localhost', true)) }}"
  gather_facts: false
  vars:
    __slipway_playbook: true
    render_platform_file: "{{ platform_file | default('') }}"
  roles:
    - slipway.k8s.render
