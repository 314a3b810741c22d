---
name: Look for drift
"on":
  schedule:
    - cron: "0 3 * * *"
jobs:
  drift:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - name: Drift
        env:
          K8S_AUTH_KUBECONFIG: ${{ secrets.READER_KUBECONFIG }}
        run: ansible-playbook slipway.k8s.plan -e platform_file=platform.yml -e plan_fail_on=drift
      - name: Readiness
        if: ${{ !cancelled() }}
        env:
          K8S_AUTH_KUBECONFIG: ${{ secrets.READER_KUBECONFIG }}
        run: ansible-playbook slipway.k8s.status -e status_require_ready=true
