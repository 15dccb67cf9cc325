# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Running the commands that the manual gives.

# blocks_of PAGE MARK: the blocks of code that follow the comment MARK.
blocks_of() {
	awk -v mark="<!-- $2 -->" '
		$0 == mark { wanted = found = 1; next }
		wanted && /^```/ { wanted = inside = !inside; next }
		inside
		END { exit !found }' "$TOP/$1" || fail "$1 has no \"$2\""
}

# The modules are built, and not installed.
modprobe() {
	case $* in
	kio) load_modules ;;
	'-r kio') rmmod kio rio ;;
	*) fail "no stand-in for modprobe $*" ;;
	esac
}

# run_step PAGE NAME [SED_SCRIPT]: runs the step NAME of docs/PAGE.md, with the
# test's directory for the root, and after the script's further changes.
run_step() {
	local commands

	commands=$(blocks_of "docs/$1.md" "run: $2" | sed -E "${3-}
		s#([ =>])/(backup|etc|mnt|run|srv|var)/#\\1$SCRATCH/\\2/#g")
	echo "$commands" >&2
	eval "$commands"
}
