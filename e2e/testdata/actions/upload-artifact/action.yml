name: upload-artifact
description: Stands in for actions/upload-artifact.
inputs:
  name: {description: The artifact's name, required: true}
  path: {description: One file, required: true}
  overwrite: {description: Always done}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        NAME: ${{ inputs.name }}
        SOURCE: ${{ inputs.path }}
      run: |
        mkdir -p "$STORE/artifacts/$NAME"
        cp "$SOURCE" "$STORE/artifacts/$NAME/"
