name: render-ci
on:
  pull_request:
  push: {branches: [main]}
permissions: {contents: read, pull-requests: write, actions: read}
jobs:
  render-ci:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: OWNER/render-ci@v1
