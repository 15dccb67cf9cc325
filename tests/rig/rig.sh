# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016
#
# The rig's own contract: every other test trusts its verdict.

DEADLINE=600
DEADLINES['debug_kernel_finds_faults']=3600
LONG+=(debug_kernel_finds_faults each_guest_has_its_disks_and_power)
LONG+=(switch_joins_cuts_and_limits synced_data_survives_a_power_cut)
LONG+=(sanitizer_reports_fail warning_before_a_power_cut_fails)
LONG+=(only_the_tests_build_has_fault_points)

# run_rig SCRIPT_TEXT [OPTION...]: sets "status", "output" and "logs".
run_rig() {
	echo "$1" >script
	status=0
	output=$("$TOP/scripts/rig" run "${@:2}" script 2>&1) || status=$?
	echo "$output"
	logs=$(sed -n 's/^rig: logs and task stacks: //p' <<<"$output")
	[[ -z $logs ]] || defer rm -r "$logs"
}

test_returns_status_and_output() {
	mkdir 'a share,1'
	run_rig 'echo kept >/share/file; sleep 600 & printf said >&2; exit 42' \
		--share 'a share,1'
	assert_eq $status 42
	assert_match "$output" $'(^|\n)said\n'
	assert_match "$output" 'again: .*scripts/rig run --share'
	assert_eq "$(<'a share,1/file')" kept
}

test_only_the_tests_build_has_fault_points() {
	local script='insmod $RIG_MODULES/rio.ko
		ls /sys/kernel/debug/rio /sys/module/rio/parameters
		nm /usr/local/bin/riofs | grep -o fault_fires' word

	run_rig "$script" --build test
	assert_match "$output" 'faults.*strict.*fault_fires'
	run_rig "$script"
	assert_match "$output" slow_ms
	for word in faults strict fault_fires; do
		[[ $output != *$word* ]] || fail "the plain build has $word"
	done
}

test_timeout_fails_with_stacks() {
	run_rig 'sleep 600' --timeout 3
	assert_eq $status 124
	assert_match "$(<"$logs/guest0/stacks.log")" '\(sleep\) state S.*nanosleep'
}

# The script silences the console, so this is found by the kernel's taint.
test_tainted_kernel_fails() {
	run_rig 'dmesg -n 1; echo 512 >/proc/sys/kernel/tainted'
	assert_eq $status 123
}

test_logged_warning_fails() {
	run_rig 'echo "<4>WARNING: CPU: 0 PID: 1 at a.c:1" >/dev/kmsg; dmesg -C'
	assert_eq $status 123
	assert_match "$output" 'WARNING: CPU: 0'
}

test_crash_fails() {
	run_rig 'echo c >/proc/sysrq-trigger'
	assert_eq $status 125
	assert_match "$output" 'Kernel panic'
}

# A daemon's status and output reach nobody, so these programs' are dropped too.
test_sanitizer_reports_fail() {
	local source=$TOP/tests/rig/faulty/program.c flavour flags

	. "$TOP/scripts/rig.d/build.sh"
	for flavour in asan tsan; do
		read -ra flags <<<"${SANITIZERS[$flavour]}"
		gcc "${flags[@]}" -o $flavour "$source"
	done
	run_rig '{ /share/asan leak; /share/asan overflow; /share/tsan race; } 2>&-
		true' --build test --share .
	assert_eq $status 123
	output=$(<"$logs/guest0/reports.log")
	assert_match "$output" 'LeakSanitizer: detected memory leaks'
	assert_match "$output" 'signed integer overflow'
	assert_match "$output" 'ThreadSanitizer: data race'
}

debug_headers() {
	RIG_LIB=$TOP/scripts/rig.d KERNEL=debug DEVICE=rxe bash -c '
		. "$RIG_LIB/root.sh" && . "$RIG_LIB/kernel.sh"
		prepare_kernel && echo "$KDIR"'
}

test_debug_kernel_finds_faults() {
	local debug=(--kernel debug --build test --share faulty)

	run_rig true "${debug[@]::4}"
	assert_eq $status 0
	cp -r "$TOP/tests/rig/faulty" .
	make -s -C "$(debug_headers)" M="$PWD/faulty"

	run_rig 'insmod /share/faulty.ko fault=leak' "${debug[@]}"
	assert_eq $status 123
	assert_match "$output" 'unreferenced object'
	run_rig 'insmod /share/faulty.ko fault=use_after_free' "${debug[@]}"
	assert_eq $status 123
	assert_match "$output" 'KASAN: slab-use-after-free'
	run_rig 'insmod /share/faulty.ko fault=lock_order' "${debug[@]}"
	assert_eq $status 123
	assert_match "$output" 'circular locking dependency'
}

test_switch_joins_cuts_and_limits() {
	run_rig '. tests/rig/in-guest/switch.sh' --guests 4 --memory 768M --cpus 1
	assert_eq $status 0
	assert_match "$output" '\[3\] rank 3 of 4'
}

# The second run's guest is a copy of the same saved one, yet has another boot id.
test_synced_data_survives_a_power_cut() {
	local machine=(--share . --memory 0.5GiB) start='set -e
		insmod $RIG_MODULES/rio.ko; insmod $RIG_MODULES/kio.ko
		mount $RIG_DISKS /mnt
		riofs local up /mnt/c --addr $RIG_ADDR -o fastpath=require'

	random_file data $((MiB + 1))
	run_rig 'mke2fs -q -t ext4 $RIG_DISKS
		'"$start"'
		grep MemTotal /proc/meminfo
		dd if=/share/data of=/mnt/c/mnt/file bs=1M conv=fsync
		echo unsynced >/mnt/lost
		rig-power-cut
		echo "still running"' "${machine[@]}" --disk 'a:b,c.img:200 mb'
	assert_eq $status 0
	assert_match "$output" 'MemTotal: +4[0-9]{5} kB.*1048577 bytes'
	[[ $output != *"still running"* ]] || fail "the script went on"
	assert_eq "$(stat -c %s a:b,c.img)" $((200 * MiB)) "the disk's size"
	assert_le "$(du -k a:b,c.img | cut -f1)" 50000 "the KiB that it takes"

	run_rig "$start"'
		cmp /share/data /mnt/c/mnt/file
		[[ ! -s /mnt/lost ]]
		cat /mnt/c/csd0.log /sys/block/${RIG_DISKS##*/}/{size,queue/write_cache}
		' "${machine[@]}" --disk a:b,c.img
	assert_eq $status 0
	assert_match "$output" 'the host went down.*409600.write back'
}

test_each_guest_has_its_disks_and_power() {
	run_rig 'set -e
		for disk in $RIG_DISKS; do
			echo "$RIG_RANK $(blockdev --getsize64 $disk)" |
				dd of=$disk conv=fsync status=none
		done
		rig-barrier written
		((RIG_RANK == 1)) || rig-power-cut
		while ping -q -c1 -W1 guest0 >/dev/null; do :; done
		echo "guest 0 is gone"' --guests 2 --disk one:1 --disk=two:2048K
	assert_eq $status 0
	assert_match "$output" 'guest 0 is gone'
	assert_eq "$(head -qn 1 one two one.1 two.1 | xargs)" \
		"0 $MiB 0 $((2 * MiB)) 1 $MiB 1 $((2 * MiB))"
}

test_warning_before_a_power_cut_fails() {
	run_rig 'dmesg -n 1; echo 512 >/proc/sys/kernel/tainted; rig-power-cut'
	assert_eq $status 123
}

test_reads_sizes() {
	local text

	. "$TOP/scripts/rig.d/sizes.sh"
	for text in 1536 01536 1536M 1536mb '1536 MiB' 1.5G 1.50gib 1572864k \
		1610612736B; do
		assert_eq "$(in_mib "$text")" 1536 "$text"
	done
	assert_eq "$(in_mib 2T)" $((2 * MiB))
	for text in '' G -1G 1.G 0.1G 1000K 1Gi 1P 1,5G 1e3 9999999999999T; do
		assert_fails '^$' in_mib "$text"
	done
}

test_refuses_bad_disks() {
	local run=("$TOP/scripts/rig" run)

	random_file used $MiB
	cp used before
	echo text >odd
	assert_fails 'size from 1M to 8T' "${run[@]}" --disk new:big /dev/null
	assert_fails 'size from 1M to 8T' "${run[@]}" --disk new:0 /dev/null
	assert_fails 'name a FILE' "${run[@]}" --disk :1G /dev/null
	assert_fails 'no such directory' "${run[@]}" --disk missing/new /dev/null
	assert_fails 'not a regular file' "${run[@]}" --disk . /dev/null
	assert_fails 'whole sectors' "${run[@]}" --disk odd /dev/null
	assert_fails 'leave the size out' "${run[@]}" --disk new --disk used:2M /dev/null
	assert_fails twice "${run[@]}" --disk new --disk ./new /dev/null
	assert_fails 'at most 8' "${run[@]}" --disk=new{1..9} /dev/null
	assert_fails 'in use' flock used "${run[@]}" --disk used /dev/null
	assert_same used before
	assert_eq "$(echo *)" 'before odd used' "the list of files"
}

test_refuses_bad_options() {
	local rig=$TOP/scripts/rig

	assert_fails 'one of stock, debug' "$rig" run --kernel mine /dev/null
	assert_fails 'siw.*does not fit --kernel latest' "$rig" run --kernel latest \
		--device siw /dev/null
	assert_fails 'one of oldest, latest' "$rig" fetch newest
	assert_fails 'one of rxe, siw' "$rig" run --device mlx5 /dev/null
	assert_fails 'no variant "kasan"' "$TOP/tests/run" --on 'siw,KASAN'
	assert_fails 'from 1 to 8' "$rig" run --guests 0 /dev/null
	assert_fails 'from 1 to 2' "$rig" run --links 3 /dev/null
	assert_fails 'size from 512M to 256G' "$rig" run --memory 2 /dev/null
	assert_fails 'no such directory' "$rig" run --share missing /dev/null
	assert_fails 'cannot read the script' "$rig" run missing
}
