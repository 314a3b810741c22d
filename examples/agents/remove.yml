---
- name: Remove the Application and its workloads from the managed agents
  hosts: localhost
  gather_facts: false
  vars_files: [agents.yml]
  tasks:
    - name: Delete it, and wait until the agent has done so too
      slipway.k8s.application:
        name: till
        namespace: "{{ item }}"
        state: absent
        cascade: foreground
        propagation_policy: Background
        wait: true
      loop: "{{ managed_agents }}"
