---
# A database for any platform: it makes its own password, and offers its address and its CA.
vars:
  database_image: busybox:1.37
  database_memory: 32Mi
generated:
  db_password: {length: 24}
components:
  - name: db
    create_namespace: true
    helm:
      chart: chart
      values:
        image: "{{ database_image }}"
        password: "{{ slipway_generated.db_password }}"
    patches:  # the chart has no value for this
      - target: {kind: Deployment}
        patch:
          spec:
            template:
              spec:
                containers:
                  - name: db
                    resources:
                      requests:
                        memory: "{{ database_memory }}"
    restart_on_change: true
    outputs:
      db_host: {kind: Service, name: db, path: spec.clusterIP}
      db_ca: {kind: Secret, name: db-ca, path: 'data["ca.crt"]', sensitive: true}
