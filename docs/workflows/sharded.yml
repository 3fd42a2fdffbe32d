# Splits the environments over three jobs. Require the check "verdict": it fails if a shard is missing.
name: render-ci
on:
  pull_request:
  push: {branches: [main]}
permissions: {contents: read, actions: read}
jobs:
  shard:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@v7
      - uses: OWNER/render-ci@v1
        id: render-ci
        with:
          shard: ${{ matrix.shard }}/3
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: render-ci-shard-${{ matrix.shard }}
          path: ${{ steps.render-ci.outputs.report }}
          overwrite: true

  verdict:
    needs: shard
    # GitHub counts a skipped job as passed, so this one runs whatever became of the shards.
    if: always()
    runs-on: ubuntu-latest
    permissions: {pull-requests: write, actions: read}
    steps:
      - uses: actions/download-artifact@v7
        with:
          pattern: render-ci-shard-*
          path: ${{ runner.temp }}/reports
      - uses: OWNER/render-ci@v1
        with:
          reports: ${{ runner.temp }}/reports
