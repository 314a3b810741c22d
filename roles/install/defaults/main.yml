---
install_platform: ""
install_platform_file: ""
install_extra_components: []
install_record_namespace: ""
install_only: []
install_prune: true
install_force_conflicts: false
install_lock_timeout: 5m
install_concurrency: 16
install_preflight: true
install_timeout: ""
install_discard: []
install_adopted: false
install_remove_finalizers: []
install_skip_delete_hooks: false
install_confirm_deletion: false
install_approved_plan: ""
