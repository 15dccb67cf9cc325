# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Reading riofs top and the metrics.

# top_shows JQ_CONDITION [MOUNTPOINT]: of that mount's object, in top.json.
top_shows() {
	riofs top "${2:-$MNT}" --json --interval "${TOP_INTERVAL:-100ms}" >top.json
	jq -en "input.mounts[0] | $1" top.json >/dev/null
}

# assert_top JQ_CONDITION: in the last update that top_shows has read.
assert_top() {
	jq -en "input.mounts[0] | $1" top.json >/dev/null ||
		fail "not so: $1, in $(<top.json)"
}

# scrape [IP:]PORT
scrape() {
	[[ $1 == *:* ]] || set -- "127.0.0.1:$1"
	curl -fsS --noproxy '*' --max-time 20 "http://$1/metrics"
}

# metric FILE REGEX: the sum of the series that match.  There has to be one.
metric() {
	grep -E "^$2" "$1" | awk '{ sum += $NF } END { printf "%d\n", sum }'
}
