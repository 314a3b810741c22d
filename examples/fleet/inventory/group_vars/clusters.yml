---
ansible_connection: local
ansible_python_interpreter: "{{ ansible_playbook_python }}"
slipway_connection:
  context: "{{ inventory_hostname }}"
  kubeconfig: "{{ lookup('ansible.builtin.env', 'FLEET_KUBECONFIG') }}" # if it is unset, your usual kubeconfig
slipway_soak: 10m
with_monitoring: true
