#!/usr/bin/env bash
# Renders the pull request's own commit, and commits what that changes on top of it. The checkout
# ends as it began. This step has no token.
# shellcheck source=action/lib.sh
source "$GITHUB_ACTION_PATH/action/lib.sh"

config=$WITH_DIRECTORY/${WITH_CONFIG:-render-ci.yaml}
# The message tells this job's commits from those of a job for another config.
message="Render $(printf '%s' "${WITH_ENVIRONMENTS:+$WITH_ENVIRONMENTS of }${config#./}" | tr -s '[:space:]' ' ')"
email="41898282+github-actions[bot]@users.noreply.github.com"

top=$(git -C "$WITH_DIRECTORY" rev-parse --show-toplevel)
local_git() { git -C "$top" -c core.hooksPath=/dev/null --literal-pathspecs "$@"; }

local_git diff --quiet HEAD || fail "an earlier step changed tracked files, so their render does not belong on the branch; commit or undo those changes first"

# snapshot prints a tree of all that is on disk. Comparing two keeps other steps' files out of the commit.
snapshot() (
  export GIT_INDEX_FILE=$RUNNER_TEMP/render-ci-index
  local_git read-tree HEAD && local_git add --all && local_git write-tree
)

start=$(local_git symbolic-ref --quiet --short HEAD || local_git rev-parse HEAD)
trap 'local_git checkout --quiet --force "$start" --' EXIT
local_git checkout --quiet --detach "$HEAD_SHA"

before=$(snapshot)
status=0
as_text in_project render || status=$?
after=$(snapshot)
[[ $before != "$after" ]] || exit 0
# Once staged, new files too go away with the trap's checkout.
local_git diff-tree -r -z --name-only "$before" "$after" | local_git update-index --add --remove -z --stdin

if ((status > 1)); then
  annotate warning "not all of the branch could be rendered, so nothing is pushed"
elif [[ $(local_git log -1 --format=%s) == "$message" ]]; then
  annotate warning "the last commit is this Action's own render, and rendering changes it again; nothing is pushed, as that might never end"
else
  local_git -c user.name="github-actions[bot]" -c user.email="$email" commit --quiet --no-gpg-sign --message "$message"
  output commit "$(local_git rev-parse HEAD)"
fi
