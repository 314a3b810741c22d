---
teardown_name: ""
teardown_platform: ""
teardown_platform_file: ""
teardown_extra_components: []
teardown_record_namespace: ""
teardown_only: []
teardown_confirm: ""
teardown_lock_timeout: 5m
teardown_concurrency: 16
teardown_preflight: true
teardown_timeout: ""
teardown_discard: []
teardown_adopted: false
teardown_remove_finalizers: []
teardown_skip_delete_hooks: false
teardown_confirm_deletion: false
teardown_approved_plan: ""
