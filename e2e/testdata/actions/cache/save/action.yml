name: cache/save
description: Stands in for actions/cache/save.
inputs:
  key: {description: The key, required: true}
  path: {description: One path, required: true}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        KEY: ${{ inputs.key }}
        SOURCE: ${{ inputs.path }}
      run: |
        mkdir -p "$STORE/cache/$GITHUB_REF"
        [[ -e $STORE/cache/$GITHUB_REF/$KEY ]] || cp -R "$SOURCE" "$STORE/cache/$GITHUB_REF/$KEY"
