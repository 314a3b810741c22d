---
name: Roll out
"on":
  push:
    branches: [main]
concurrency: roll-out
permissions: {contents: read}
jobs:
  dev:
    runs-on: self-hosted
    environment: dev
    steps:
      - uses: actions/checkout@v4
      - name: Install on dev
        env:
          FLEET_KUBECONFIG: ${{ secrets.DEV_KUBECONFIG }}
        run: ansible-playbook slipway.k8s.install -i inventory -e slipway_hosts=dev -e platform_file=platform.yml
  plan:
    needs: dev
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - name: Plan staging and production
        env:
          FLEET_KUBECONFIG: ${{ secrets.READER_KUBECONFIG }}
        run: >-
          ansible-playbook slipway.k8s.plan -i inventory -e slipway_hosts=staging,production -e platform_file=platform.yml
          -e plan_file=plans/plan.json -e plan_summary=fleet.md -e plan_fail_on=problems
      - name: Show the summary to the reviewers
        if: ${{ !cancelled() }}
        run: cat fleet.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        with: {name: plans, path: plans}
  roll-out:
    needs: plan
    runs-on: self-hosted
    environment: production # its required reviewers give the one approval
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: {name: plans, path: plans}
      - name: Install in waves
        env:
          FLEET_KUBECONFIG: ${{ secrets.WRITER_KUBECONFIG }}
        run: >-
          ansible-playbook slipway.k8s.install -i inventory -e slipway_hosts=staging,production -e platform_file=platform.yml
          -e install_approved_plan=plans/plan.json -e 'slipway_serial=[1,1,"100%"]'
      - name: Show how the clusters stand
        if: ${{ !cancelled() }}
        env:
          FLEET_KUBECONFIG: ${{ secrets.READER_KUBECONFIG }}
        run: >-
          ansible-playbook slipway.k8s.status -i inventory -e slipway_hosts=staging,production -e platform_name=baseline
          -e status_report="$GITHUB_STEP_SUMMARY"
