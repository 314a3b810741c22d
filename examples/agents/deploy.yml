---
- name: Deploy to the managed agents, then sync and report on all agents
  hosts: localhost
  gather_facts: false
  vars_files: [agents.yml]
  tasks:
    - name: Create an Application for each managed agent
      slipway.k8s.application:
        name: till
        namespace: "{{ item }}"
        spec:
          source: "{{ till_source }}"
          destination: {name: "{{ item }}", namespace: "{{ till_namespace | default('till') }}"}
          syncPolicy: {syncOptions: [CreateNamespace=true]}
        cascade: foreground
      loop: "{{ managed_agents }}"

    - name: Sync it everywhere, and wait until it is healthy
      slipway.k8s.application_sync:
        name: till
        namespaces: "{{ managed_agents + autonomous_agents }}"
        wait_ready: true

    - name: List it across the hub's namespaces
      slipway.k8s.application_info:
        name: till
        objects: false
      register: found

    - name: Report
      ansible.builtin.debug:
        msg: "{{ found.applications | items2dict(key_name='namespace', value_name='message') }}"
