# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016
#
# The program, its --help, its manual pages and its completion agree.

DEADLINE=600 # it may have to build

build() {
	flock "$TOP/$BUILD/lock" make -s -C "$TOP" -j"$(nproc)" riofs \
		"$BUILD/tools/config-keys"
	PATH=$TOP/$BUILD/bin:$TOP/$BUILD/tools:$PATH
}

# assert_same_names NAMES NAMES WHAT: in any order, one to a line.
assert_same_names() {
	[[ -n $1 ]] || fail "found no names for $3"
	diff <(sort -u <<<"$1") <(sort -u <<<"$2") || fail "$3 differ"
}

commands() {
	riofs --help | sed -n '/^Commands:/,/^$/ s/^  //p' | sed 's/  .*//; s/ $//'
}

# help_of COMMAND
help_of() {
	# shellcheck disable=SC2086
	riofs $1 --help
}

# options_of COMMAND: as in "-o, --options OPTIONS".
options_of() {
	help_of "$1" | grep -oP '^  \K(-., )?--[a-z-]+( [A-Z[]\S*)?'
}

# keys KIND
keys() {
	config-keys | sed -n "s/ $1$//p"
}

# roff PAGE: without fonts and escapes.
roff() {
	sed 's/\\f[BIR]//g; s/\\-/-/g' "$TOP/man/$1"
}

# tags REGEX: those of the input's sections and subsections with such a heading.
tags() {
	awk -v wanted="$1" '
		/^\.SH/ { inside = section = $0 ~ wanted }
		/^\.SS/ { inside = section || $0 ~ wanted }
		inside && previous == ".TP"
		{ previous = $0 }'
}

# "a=1, b; c" has three.
names_in() {
	sed -E 's/[,;] /\n/g' | sed 's/=.*//'
}

# A line for each command.
synopsis() {
	roff riofs.8 | sed '/^\.EE/,$d' | sed -z 's/\n  */ /g' |
		sed -n '/^\.EX/,$ s/^riofs //p'
}

# synopsis_of COMMAND: its operands and options, one to a line.
synopsis_of() {
	synopsis | sed -n "s/^$1\\b//p" |
		sed -E 's/ (\[?-)/\n\1/g' | sed -E 's/^\[(.*)\]$/\1/; s/^ //; /^$/d'
}

test_pages_are_current_and_clean() {
	local page

	make -s -C "$TOP" man MAN_OUT="$SCRATCH"
	for page in "$TOP"/man/*.[0-9]; do
		diff "$page" "${page##*/}" || fail "$page is stale: run make man"
		mandoc -T lint -W warning "$page"
	done
}

test_commands_and_options() {
	local command real common all=''

	build
	assert_same_names "$(commands)" \
		"$(synopsis | grep -oE '^[a-z]+( [a-z]+)?')" \
		"the commands of --help and of the synopsis"
	common=$(roff riofs.8 | tags 'COMMON OPTIONS')
	while read -r command; do
		real=$(options_of "$command")
		all+=$real$'\n'
		assert_same_names "$(
			help_of "$command" |
				sed -nE "1 { s/^Usage: riofs $command ?//
					s/ ?(--|\[OPTION).*//; /./p }"
			sed -E 's/, --[a-z-]+//' <<<"$real"
		)" "$(synopsis_of "$command" && echo -h)" \
			"the arguments of $command in --help and in the synopsis"
		roff riofs.8 | tags "riofs ${command}[,\"]" >described
		echo "$common" >>described
		if grep -vxFf described <<<"$real"; then
			fail "the section of $command does not describe these"
		fi
	done < <(commands)
	assert_same_names "${all%$'\n'}" "$(roff riofs.8 | tags . | grep '^-')" \
		"the options of --help and of riofs.8"
}

test_keys_in_the_pages() {
	build
	assert_same_names "$(keys cluster)" \
		"$(roff riofs.conf.5 | tags '"KEYS"' | names_in)" \
		"the keys of the program and of riofs.conf.5"
	assert_same_names "$(keys mount)" \
		"$(roff mount.riofs.8 | tags '"OPTIONS"' | names_in)" \
		"the options of the program and of mount.riofs.8"
}

# The table of these is private to its file.
test_generic_options_in_the_page() {
	local option names

	build
	roff mount.riofs.8 | tags 'GENERIC OPTIONS' >described
	names=$(grep -oP '^\t[A-Z]+\("\K[a-z_]+' "$TOP/user/config/generic.c")
	for option in $names; do
		grep -qw -- "$option" described || fail "mount.riofs.8 lacks $option"
	done
	for option in $(names_in <described | tr -d '*'); do
		assert_fails 'absent|not supported' riofs mount absent . -o "$option"
	done
}

# help_list COMMAND TITLE: the names in the list that begins with TITLE.
help_list() {
	help_of "$1" | sed -n "/^$2/,/^$/p" |
		grep -oP '^  \K[a-z](\S*, )*\S+' | names_in
}

test_keys_in_the_help() {
	build
	assert_same_names "$(keys cluster)" "$(help_list format Keys)" \
		"the keys of the program and of riofs format --help"
	assert_same_names "$(keys mount)" "$(help_list mount 'Mount options')" \
		"the options of the program and of riofs mount --help"
}

# Every "riofs COMMAND --OPTION" that a page shows as code, but a proof's label.
test_examples_name_what_exists() {
	local line command word options

	build
	commands >known
	awk 'FNR == 1 { block = 0 }
		/^```/ { block = !block }
		block { sub(/^sudo /, ""); if (/^riofs [a-z]+ [^ ]/) print }
		!block { n = split($0, part, "`")
			for (i = 2; i <= n; i += 2)
				if (part[i] ~ /^riofs [a-z]/) print part[i] }' \
		"$TOP"/README.md "$TOP"/docs/*.md |
		sed 's/^riofs //; s/ *[|#].*//; / proof$/d' | sort -u >examples
	assert_ge "$(wc -l <examples)" 50 "the number of examples"
	while read -r line; do
		if ! command=$(grep -owFf known <<<"$line" | sed -n 1p); then
			grep -q "^$line " known || fail "no command: riofs $line"
			continue
		fi
		[[ $line == "$command"* ]] || fail "no command: riofs $line"
		[[ $line == *\ -* ]] || continue
		options=$(options_of "$command")
		while read -r word; do
			grep -qE -- "(^| )$word(,| |$)" <<<"$options" ||
				fail "no option $word: riofs $line"
		done < <(grep -oP '(?<=[ [])--?[a-z][a-z-]*' <<<"$line")
	done <examples
}

# completions LINE: what a tab at its end offers, with spaces between.
completions() {
	bash -c '
		. /usr/share/bash-completion/bash_completion
		. "$1"
		# It works only under readline.
		compopt() { :; }
		COMP_LINE=$2 COMP_POINT=${#2}
		read -ra COMP_WORDS <<<"${2//=/ = }"
		[[ $2 != *" " ]] || COMP_WORDS+=("")
		COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
		_riofs riofs
		printf "%s\n" "${COMPREPLY[@]}"' - "$TOP/completion/riofs" "$1" |
		sort -u | paste -sd ' '
}

# assert_completes LINE WORDS
assert_completes() {
	assert_eq "$(completions "$1")" "$2" "the completion of \"$1\""
}

test_completion() {
	build
	mkdir -p here/disk
	cd here || return
	touch demo.conf
	assert_completes 'riofs sc' scrub
	assert_completes 'riofs server ' 'add drain remove'
	assert_completes 'riofs local u' up
	assert_completes 'riofs csd c --l' --listen
	assert_completes 'riofs server drain c --f' --force
	assert_completes 'riofs server add c --f' ''
	assert_completes 'riofs mount d' 'demo.conf disk'
	assert_completes 'riofs mount -o ro demo.conf -f d' disk
	assert_completes 'riofs mount demo.conf disk d' ''
	assert_completes 'riofs ping demo.conf d' ''
	assert_completes 'riofs csd c --dir d' disk
	assert_completes 'riofs csd c --dir=d' disk
	assert_completes 'riofs csd c --threads ' ''
	assert_completes 'riofs mount -o rpc' rpc_timeout=
	assert_completes 'riofs mount -o ro,check' 'ro,checksum=off ro,checksum=on'
	assert_completes 'riofs local up -o fastpath=r' require
	assert_completes 'riofs mount -o hedge=on,rpc' on,rpc_timeout=
	assert_completes 'riofs nonsense -' ''
}

test_install_and_uninstall() {
	local where=(DESTDIR="$SCRATCH/root" PREFIX=/opt/r) share=root/opt/r/share

	make -s -C "$TOP" install-manual "${where[@]}"
	ls $share/man/man8/{,mount.}riofs.8 $share/man/man5/riofs.conf.5 \
		$share/doc/riofs/operations.md $share/bash-completion/completions/riofs
	make -s -C "$TOP" uninstall-manual "${where[@]}"
	assert_eq "$(find root -type f)" '' "what is left"
}
