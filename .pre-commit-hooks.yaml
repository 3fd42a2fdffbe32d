# always_run: pre-commit passes no deleted file, so it would skip a commit that only deletes.
# --staged: pre-commit sets unstaged edits aside, but leaves untracked files in sight.
- id: render-ci-check
  name: render-ci check
  description: Fails if the commit's rendered files are out of date or break a rule.
  entry: render-ci check --staged
  language: golang
  always_run: true
  pass_filenames: false
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: 3.2.0

- id: render-ci-render
  name: render-ci render
  description: Renders the commit's inputs, and fails until the result is staged and breaks no rule.
  entry: render-ci render --staged
  language: golang
  always_run: true
  pass_filenames: false
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: 3.2.0
