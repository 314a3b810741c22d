---
name: Refresh the lock file
"on":
  push:
    branches: ["renovate/**"]
jobs:
  refresh:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
        with:
          token: ${{ secrets.PUSH_TOKEN }} # a push with GitHub's own token would start no checks
      - name: Lock
        run: ansible-playbook slipway.k8s.deps -e platform_file=platform.yml
      - name: Push
        run: |
          git add --all
          if ! git diff --cached --quiet; then
            git -c user.name=lock -c user.email=lock@example.com commit --message "Refresh the lock file"
            git push
          fi
