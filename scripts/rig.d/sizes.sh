# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Sizes, as people type them.

# in_mib SIZE: K, KB and KiB all mean 1024.  Fails unless it is whole MiB.
in_mib() {
	local pattern='^ *([0-9]{1,13})(\.([0-9]{1,3}))? *(b|([kmgt])(i?b)?)? *$'
	local -A shifts=([b]=-20 [k]=-10 [m]=0 [g]=10 [t]=20)
	local unit fraction amount divisor

	[[ ${1,,} =~ $pattern ]] || return
	unit=${BASH_REMATCH[4]:-m} fraction=${BASH_REMATCH[3]}
	amount=$((10#${BASH_REMATCH[1]}$fraction)) divisor=$((10 ** ${#fraction}))
	unit=${shifts[${unit::1}]}
	if ((unit < 0)); then
		((divisor <<= -unit))
	else
		((amount < 1 << 40)) || return
		((amount <<= unit))
	fi
	((amount % divisor == 0)) && echo $((amount / divisor))
}

# size OPTION VALUE MIN MAX: in MiB.
size() {
	local mib

	if ! mib=$(in_mib "$2") || ((mib < $(in_mib "$3") || mib > $(in_mib "$4")))
	then
		die "$1 takes a size from $3 to $4, in whole MiB, such as 512M" \
			"or 1.5GiB; not \"$2\""
	fi
	echo "$mib"
}
