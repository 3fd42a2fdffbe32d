# First half of the recipe for forks. It renders the pull request, with a token that can only read.
name: render-ci
on:
  pull_request:
  push: {branches: [main]}
permissions: {contents: read, actions: read}
jobs:
  render-ci:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: OWNER/render-ci@v1
        id: render-ci
        with: {comment: false}
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        with:
          name: render-ci-report
          path: ${{ steps.render-ci.outputs.report }}
          overwrite: true
