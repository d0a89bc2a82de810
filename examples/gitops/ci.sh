#!/bin/sh
# The steps of both pipelines. They need CLUSTERCTL_SERVER and CLUSTERCTL_TOKEN: a viewer's for
# plan, and an operator's for apply and drift.
set -eu
cd "$(dirname "$0")"

case ${1:-} in
plan)
	clusterctl fmt --check
	clusterctl plan --markdown >plan.md
	cat plan.md
	;;
comment-github)
	gh pr comment "$PULL_REQUEST" --body-file plan.md
	;;
comment-gitlab)
	# The token goes through a pipe, since anyone on the machine can read a command line.
	printf 'PRIVATE-TOKEN: %s\n' "$COMMENT_TOKEN" |
		curl --fail --silent --show-error --max-time 60 --output /dev/null --header @- --data-urlencode body@plan.md \
			"$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
	;;
apply)
	subject=$(git log -1 --format=%s)
	clusterctl apply --auto-approve --max-evictions="${MAX_EVICTIONS:-0}" --message="$subject"
	;;
drift)
	# Exits 2 if the cluster's configuration is not this one, and 1 if its nodes have drifted.
	clusterctl plan --detailed-exitcode --fail-on drift
	;;
*)
	echo "Usage: $0 plan|comment-github|comment-gitlab|apply|drift" >&2
	exit 1
	;;
esac
