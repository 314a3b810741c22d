---
rollback_name: ""
rollback_to: previous
rollback_only: []
rollback_description: ""
rollback_record_namespace: ""
rollback_force_conflicts: false
rollback_lock_timeout: 5m
rollback_concurrency: 16
rollback_preflight: true
rollback_timeout: ""
rollback_discard: []
rollback_adopted: false
rollback_remove_finalizers: []
rollback_skip_delete_hooks: false
rollback_confirm_deletion: false
rollback_approved_plan: ""
