name: cache/restore
description: Stands in for actions/cache/restore. Like it, looks in the run's own ref before the default branch.
inputs:
  key: {description: The exact key, required: true}
  restore-keys: {description: One prefix}
  path: {description: One path, required: true}
outputs:
  cache-hit: {description: Whether the exact key matched, value: "${{ steps.restore.outputs.cache-hit }}"}
runs:
  using: composite
  steps:
    - id: restore
      shell: bash
      env:
        KEY: ${{ inputs.key }}
        PREFIX: ${{ inputs.restore-keys || inputs.key }}
        TARGET: ${{ inputs.path }}
      run: |
        for entry in "$STORE"/cache/{"$GITHUB_REF",refs/heads/main}/{"$KEY","$PREFIX"*}; do
          [[ -e $entry ]] || continue
          mkdir -p "$(dirname "$TARGET")"
          cp -R "$entry" "$TARGET"
          [[ ${entry##*/} != "$KEY" ]] || echo cache-hit=true >>"$GITHUB_OUTPUT"
          echo "Cache restored from key: ${entry##*/}"
          break
        done
