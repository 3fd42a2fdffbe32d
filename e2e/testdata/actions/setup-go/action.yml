name: setup-go
description: Stands in for actions/setup-go, with the Go that runs the tests.
inputs:
  go-version-file: {description: Unused}
runs:
  using: composite
  steps:
    - shell: bash
      run: go version
