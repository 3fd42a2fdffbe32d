# Second half of the recipe for forks. It can write, so it checks nothing out and renders nothing.
name: render-ci comment
on:
  workflow_run:
    workflows: [render-ci]
    types: [completed]
permissions: {pull-requests: write, actions: read}
jobs:
  comment:
    if: github.event.workflow_run.event == 'pull_request' && contains(fromJSON('["success", "failure"]'), github.event.workflow_run.conclusion)
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: render-ci-report
          path: ${{ runner.temp }}/reports
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - uses: OWNER/render-ci@v1
        with:
          reports: ${{ runner.temp }}/reports
