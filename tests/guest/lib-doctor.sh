# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Running riofs doctor, and reading its findings.

# doctor STATUS [ARGUMENT...]: leaves a line for each finding in $FINDINGS.
doctor() {
	local status=0

	"${LAUNCHER[@]}" riofs doctor --json "${@:2}" >findings.json || status=$?
	FINDINGS=$(jq -r '(.findings[] |
		"\(.level) \(.check) \(.thing): \(.text) => \(.remedy)"),
		"healthy: \(.healthy)"' findings.json)
	echo "$FINDINGS"
	assert_eq $status "$1" "the doctor's status"
	assert_match "$FINDINGS" "healthy: $( (($1)) && echo false || echo true)"
}

# finds REGEX: it matches one finding, from its start.
finds() {
	local line

	while read -r line; do
		[[ ! $line =~ ^$1 ]] || return 0
	done <<<"$FINDINGS"
	fail "no finding matches /$1/"
}

# has_failures COUNT
has_failures() {
	assert_eq "$(grep -c ^failure <<<"$FINDINGS")" "$1" "the failures"
}
