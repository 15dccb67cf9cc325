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
