name: download-artifact
description: Stands in for actions/download-artifact. Like it, gives each match of a pattern a directory.
inputs:
  name: {description: One artifact}
  pattern: {description: Several artifacts}
  path: {description: Where they go, required: true}
  run-id: {description: Unused}
  github-token: {description: Unused}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        NAME: ${{ inputs.name }}
        PATTERN: ${{ inputs.pattern }}
        TARGET: ${{ inputs.path }}
      run: |
        mkdir -p "$TARGET"
        if [[ -n $NAME ]]; then cp "$STORE/artifacts/$NAME"/* "$TARGET"; else cp -R "$STORE"/artifacts/$PATTERN "$TARGET"; fi
