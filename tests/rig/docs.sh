# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016
#
# The documents' claims about the tests.

# tests_of_row ROW: the third column of the table of faults.
tests_of_row() {
	awk -F ' *[|] *' -v row="$1" '$2 == row { gsub(/[`,]/, "", $4); print $4 }' \
		"$TOP/docs/testing.md"
}

test_every_fault_has_tests() {
	local row names name

	"$TOP/tests/run" --list --all >all
	for row in T{1..21} H{1..5}; do
		read -ra names <<<"$(tests_of_row "$row")"
		assert_ge ${#names[@]} 1 "the number of tests of $row"
		for name in "${names[@]}"; do
			grep -qx "${name//\*/.*}" all ||
				fail "$row names $name, which is no test"
		done
	done
}

# What is long does not run in CI.
test_every_row_has_a_short_test() {
	local row patterns rows=0

	"$TOP/tests/run" --list >short
	while read -r row; do
		patterns=$(grep -oE '`[a-z-]+\.[a-z0-9_*]+`' <<<"$row" |
			sed 's/`//g; s/\*/.*/g')
		grep -qx "$patterns" short || fail "only long tests in: $row"
		((++rows))
	done < <(sed -n '/^## Faults and their tests/,$ { /^|.*`/p }' \
		"$TOP/docs/testing.md")
	assert_ge $rows 60 "the number of rows"
}
