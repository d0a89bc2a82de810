# A pull request gets a viewer's token. The operator's is a secret of the environment "lab", which only main may use.
name: cluster

on:
  pull_request:
    branches: [main]
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
    inputs:
      max_evictions:
        description: Apply main, and evict at most this many jobs
        default: "0"

permissions:
  contents: read

env:
  CLUSTERCTL_SERVER: https://lab.example:7640

jobs:
  plan:
    if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: self-hosted
    timeout-minutes: 10
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: ./ci.sh plan
        env:
          CLUSTERCTL_TOKEN: ${{ secrets.VIEWER_TOKEN }}
      - run: ./ci.sh comment-github
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}

  apply:
    if: github.event_name == 'push' || github.event_name == 'workflow_dispatch'
    runs-on: self-hosted
    timeout-minutes: 10
    environment: lab
    concurrency: apply
    steps:
      # Always the newest commit, so that a late or repeated run takes nothing back.
      - uses: actions/checkout@v5
        with:
          ref: main
          persist-credentials: false
      - run: ./ci.sh apply
        env:
          CLUSTERCTL_TOKEN: ${{ secrets.OPERATOR_TOKEN }}
          MAX_EVICTIONS: ${{ inputs.max_evictions }}

  drift:
    if: github.event_name == 'schedule'
    runs-on: self-hosted
    environment: lab
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: ./ci.sh drift
        env:
          CLUSTERCTL_TOKEN: ${{ secrets.OPERATOR_TOKEN }}
