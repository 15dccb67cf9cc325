# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016
#
# The manual's links, and its claims about the tree and the tests.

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

# prose PAGE...: without the blocks of code.
prose() {
	sed -s '/^```/,/^```/d' "$@"
}

# anchors PAGE: those that a forge gives its headings.
anchors() {
	prose "$1" | sed -nE 's/^#+ //p' | tr '[:upper:] ' '[:lower:]-' |
		tr -cd '[:alnum:]_\n-'
}

test_links_resolve() {
	local page link target links=0 broken=''

	cd "$TOP" || return
	for page in README.md docs/*.md; do
		while read -r link; do
			((++links))
			target=$(dirname "$page")/${link%%#*}
			[[ $link != \#* ]] || target=$page
			if [[ ! -e $target ]] || { [[ $link == *\#* ]] &&
				! grep -qxF "${link#*#}" <(anchors "$target"); }; then
				broken+=$'\n'"$page: $link"
			fi
		done < <(prose "$page" | grep -oP '\]\(\K(?!https?:)[^)]+' | sort -u)
	done
	assert_ge $links 150 "the number of links"
	assert_eq "$broken" '' "the list of broken links"
}

test_index_has_every_page() {
	local page

	cd "$TOP" || return
	for page in docs/*.md; do
		grep -q "^|.*($page)" README.md || fail "the README does not list $page"
	done
}

# Pages that the code cites, and files that the pages cite.
test_cited_files_exist() {
	local trees=(include kio proto rdma_core rio samples scripts tests user) path

	cd "$TOP" || return
	{
		grep -rohE 'docs/[a-z0-9-]+\.md' Makefile mk "${trees[@]}"
		grep -ohP "\`\\K($(IFS='|' && echo "${trees[*]}"))/[a-z0-9_/.-]+(\\.[a-z]+|/)(?=\`)" \
			README.md docs/*.md
	} | sort -u >"$SCRATCH/cited"
	assert_ge "$(wc -l <"$SCRATCH/cited")" 80 "the number of cited files"
	while read -r path; do
		[[ -e $path || -e proto/$path ]] || fail "$path is cited, and missing"
	done <"$SCRATCH/cited"
}

test_architecture_has_every_directory() {
	local path

	cd "$TOP" || return
	for path in */ {kio,rio,user}/*/; do
		[[ $path =~ ^(build|kio|user)/$ ]] ||
			grep -q "^|[^|]*\`$path\`" docs/architecture.md ||
			fail "the tree in docs/architecture.md lacks $path"
	done
}
