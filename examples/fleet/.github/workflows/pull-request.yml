---
name: Check a pull request
"on":
  pull_request:
jobs:
  check: # It has no credential for any cluster.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: self-hosted
    permissions: {contents: read, pull-requests: write}
    defaults:
      run: {working-directory: change}
    steps:
      - uses: actions/checkout@v4
        with: {path: change, persist-credentials: false}
      - uses: actions/checkout@v4
        with: {path: main, persist-credentials: false, ref: "${{ github.base_ref }}"}
      - name: Render for every cluster
        run: ansible-playbook slipway.k8s.render -i inventory -e slipway_hosts=clusters -e platform_file=platform.yml
      - name: Rehearse the upgrade of production
        run: >-
          ansible-playbook slipway.k8s.rehearse -i inventory -e slipway_hosts=prod-eu -e platform_file=platform.yml
          -e rehearse_from=../main/platform.yml -e rehearse_report=review.md
      - name: Comment
        if: ${{ !cancelled() && hashFiles('change/review.md') != '' }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
        run: gh pr comment "$NUMBER" --body-file review.md
