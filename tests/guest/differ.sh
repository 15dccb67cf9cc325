# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Random system calls give the same on riofs as on ext4; tests/differ/ makes them.

# shellcheck source=tests/guest/lib-paths.sh
. "$TOP/tests/guest/lib-paths.sh"

CONNECTIONS=auto
LONG+=(100000_operations_fast 100000_operations_slow)
LONG+=(3000_operations_slow)
DEADLINES['100000_operations_fast']=1800
DEADLINES['100000_operations_slow']=1800

# compare_with_ext4 SEED OPERATIONS
compare_with_ext4() {
	local run=(differ --seed "$1" --operations "$(scaled "$2")" ext4 "$MNT")

	echo "chunk_size = 64K" >>"$CLUSTER/cluster"
	remount
	mkdir ext4
	"${run[@]}" --keep-going ${V:+--verbose}
	remount
	"${run[@]}" --compare
}

both_3000_operations() { compare_with_ext4 1 3000; }
both_100000_operations() { compare_with_ext4 1001 100000; }

# Both sides are on ext4 here, which wants direct I/O aligned.
test_finds_differences() {
	local run=(differ --operations 300 --without "direct,drop_caches" a b) file

	mkdir a b
	"${run[@]}"
	file=$(echo b/*)/file
	fileops "a/${file#b/}" open write:0:1000:1
	fileops "$file" open write:0:1000:1 write:300:2:2
	touch -d @1000 "$file" "a/${file#b/}"
	assert_fails 'from byte 30[01] up to 302' "${run[@]}" --compare

	# The second call of each pair is the subject's.
	rm -r a/* b/*
	assert_fails 'subject +mkdir: EIO.*repeat it with --seed 1' \
		strace -f --seccomp-bpf -o /dev/null -e trace=mkdir \
		-e inject=mkdir:error=EIO:when=4 "${run[@]}"
}

define_for_both_paths
