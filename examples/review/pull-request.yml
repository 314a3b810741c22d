---
name: Plan and install
"on":
  pull_request:
concurrency: platform
jobs:
  plan:
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: self-hosted
    permissions: {contents: read, pull-requests: write}
    steps:
      - uses: actions/checkout@v4
      - name: Plan
        env:
          K8S_AUTH_KUBECONFIG: ${{ secrets.READER_KUBECONFIG }}
        run: >-
          ansible-playbook slipway.k8s.plan -e platform_file=platform.yml -e plan_file=plan.json -e plan_report=plan.md
          -e plan_fail_on=problems
      - name: Comment
        if: ${{ !cancelled() && hashFiles('plan.md') != '' }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
        run: gh pr comment "$NUMBER" --body-file plan.md
      - uses: actions/upload-artifact@v4
        with: {name: plan, path: plan.json}
  install:
    needs: plan
    runs-on: self-hosted
    environment: production
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: {name: plan}
      - name: Install
        env:
          K8S_AUTH_KUBECONFIG: ${{ secrets.WRITER_KUBECONFIG }}
        run: ansible-playbook slipway.k8s.install -e platform_file=platform.yml -e install_approved_plan=plan.json
