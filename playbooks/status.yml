---
- name: Show the live state of platforms
  hosts: "{{ slipway_hosts | default('localhost', true) }}"
  serial: "{{ slipway_serial | default(0, true) | string | from_yaml }}"
  gather_facts: false
  tasks:
    - name: Audit the webhooks
      slipway.k8s.webhook_info:
        connection: "{{ slipway_connection | default('') }}"
      register: __status_webhooks
      failed_when: false # a tenant's account may not list them

    - name: Read the platforms
      slipway.k8s.platform_info:
        name: "{{ platform_name | default('') }}"
        record_namespace: "{{ status_record_namespace | default('') }}"
        connection: "{{ slipway_connection | default('') }}"
      register: __status_platforms
      vars:
        __slipway_show: >-
          {{ __status_webhooks.problems if __status_webhooks.problems is defined
             else ['the webhooks were not audited: ' ~ __status_webhooks.msg] }}

    - name: Require them to be ready
      ansible.builtin.fail:
        msg: "{{ 'not ready: ' ~ __status_unready | join(', ') if __status_unready else 'nothing is installed to be ready' }}"
      vars:
        __status_unready: "{{ __status_platforms.platforms | rejectattr('ready') | map(attribute='name') | list + __status_platforms.unreadable }}"
      when:
        - status_require_ready | default(false, true) | bool
        - __status_unready | length > 0 or __status_platforms.platforms | length == 0
