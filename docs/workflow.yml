# Copy this to .github/workflows/hive.yml. Replace OWNER/hive@COMMIT with where you take HIVE from.
name: HIVE
on:
  issues:
    types: [labeled]
  pull_request:
permissions: {}
jobs:
  build:
    if: github.event_name == 'issues' && github.event.label.name == 'hive'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    concurrency: hive-issue-${{ github.event.issue.number }}
    permissions:
      contents: write
      issues: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: OWNER/hive@COMMIT
        with:
          command: build
          flags: --budget-usd 5
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
  verify:
    # A fork's pull request gets no secrets, and so no model.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 60
    concurrency:
      group: hive-verify-${{ github.event.pull_request.number }}
      cancel-in-progress: true
    permissions:
      contents: read
      issues: read
      pull-requests: write
      statuses: write
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.base_ref }}
          fetch-depth: 0
          persist-credentials: false
      - uses: OWNER/hive@COMMIT
        with:
          command: verify
          flags: --budget-usd 2
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
