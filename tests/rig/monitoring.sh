# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The examples in monitoring/.  metrics.accepted checks the names that they use.

test_alerts() {
	promtool check rules --lint-fatal "$TOP/monitoring/alerts.yml"
	promtool test rules "$TOP/tests/rig/alerts.yml"
}

# JSON is YAML too, so each query becomes a rule.
test_dashboard() {
	jq '{groups: [{name: "dashboard", rules: [
		[.panels[].targets[]?.expr] | to_entries[] | {
			record: "query\(.key)",
			expr: (.value | sub("[$]__rate_interval"; "1m"; "g"))
		}]}]}' "$TOP/monitoring/dashboard.json" >rules.yml
	assert_match "$(promtool check rules rules.yml)" 'SUCCESS: [1-9][0-9] rules'
}
