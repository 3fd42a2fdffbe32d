#!/usr/bin/env bash
# Decides whether this run may restore and save caches. A forged entry could pass a stale file.
#
# Only runs of the default branch's own code save. But GitHub looks in a run's own ref first, where an
# earlier commit of the same pull request may have left anything. Unpacking that is already too
# late, so a run elsewhere restores only if its ref has no entry with our prefix.
# shellcheck source=action/lib.sh
source "$GITHUB_ACTION_PATH/action/lib.sh"

if [[ $GITHUB_REF == "refs/heads/$DEFAULT_BRANCH" ]]; then
  output restore true
  case $GITHUB_EVENT_NAME in
    push | schedule | workflow_dispatch) output save true ;;
  esac
  exit
fi

if ! answer=$(TOKEN='' curl --fail --silent --max-time 20 --get --header @- \
  --data key=render-ci- --data per_page=1 --data-urlencode "ref=$GITHUB_REF" \
  "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/actions/caches" <<<"Authorization: Bearer $TOKEN"); then
  echo "Not using the cache, as its entries could not be listed. That needs the permission actions: read."
elif [[ ${answer//[[:space:]]/} == *'"actions_caches":[]'* ]]; then
  output restore true
else
  annotate warning "not using the cache: $GITHUB_REF has an entry named render-ci-* that this Action did not save; delete or rename it"
fi
