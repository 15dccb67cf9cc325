# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The kernel transport in strict mode.  A violation is a kernel warning, which
# fails the test; the counts show that there was something to check.

# shellcheck source=tests/guest/lib-echo.sh
. "$TOP/tests/guest/lib-echo.sh"
# shellcheck source=tests/guest/lib-fault.sh
. "$TOP/tests/guest/lib-fault.sh"

SIZES=24,8176,8177,12312,65561,300000

# H1.  Both ends see only what was copied at a map, a sync or an unmap.
test_mappings() {
	local layout wire

	load_module rio strict=1
	for layout in vmalloc gaps; do
		for wire in v1 auto; do
			kernel_connects "$ECHO" "$SIZES" "listen=$ECHO" \
				layout=$layout offset=100 wire=$wire
		done
	done
	# More than the frames of four links.
	assert_ge "$(strict_count shadows)" 500 "the number of shadows"
}

uses_slots() {
	(($(strict_count most_slots) >= $1))
}

# H2 and T11.  Behind a held READ every pool runs dry, and the queue holds it.
test_full_send_queue() {
	local connector

	load_module rio strict=1 max_sge=1 max_reg_pages=4
	load_module rio_echo "listen=$ECHO"
	fault_arm hold_read ms=600000
	connector "$ECHO" --size 300k,100 --count 40 --depth 80 \
		--queue-depth 128 &
	connector=$!
	# All READ segments, or all sinks with their registrations.
	wait_for 30 has_fired hold_read
	wait_for 30 uses_slots $(($(strict_count sink_reads) ? 24 : 64))
	fault_disarm hold_read
	wait $connector
	assert_eq "$(count_of connector echoes)" 80
	assert_settled connector
}

# H2.  Nothing but the signal interval frees the slots of small messages.
test_unsignaled_sends() {
	load_module rio strict=1
	kernel_connects "$ECHO" 100 "listen=$ECHO" wire=v1 count=200 depth=16
	assert_ge "$(strict_count requests)" 400 "the number of work requests"
	assert_ge "$(strict_count most_slots)" 16 "the most slots in use"
}

# H3
test_small_limits() {
	load_module rio strict=1 max_sge=1 max_reg_pages=4 max_reads=1
	listener_start "$ECHO"
	kernel_connects "$ECHO" "$SIZES,16408,16409" layout=pages offset=4095
	assert_match "$(dmesg)" "sends_copied=4"
	listener_stop
	load_module rio_echo "listen=$ECHO"
	user_connects "$ECHO" "$SIZES" --offset 100
}

# H4.  Each window and each sink is registered and invalidated many times.
test_keys() {
	load_module rio strict=1 register_reads=1
	kernel_connects "$ECHO" 9000 "listen=$ECHO" wire=v1 count=100 depth=16
	assert_eq "$(strict_count sink_reads)" 200 "the number of READs"
}

# H5.  A sink ends at each gap.
test_registered_sinks() {
	local layout

	load_module rio strict=1 register_reads=1
	listener_start "$ECHO"
	for layout in pages gaps; do
		kernel_connects "$ECHO" "$SIZES,1100000" layout=$layout \
			offset=4095
	done
	assert_ge "$(strict_count sink_reads)" 350 "the number of READs"
}

# H5
test_sinks_where_needed() {
	local sinks=0

	[[ $RIG_DRIVER != siw && $(</proc/cmdline) != *ib_core.force_mr=1* ]] ||
		sinks=2
	load_module rio strict=1
	kernel_connects "$ECHO" 65536 "listen=$ECHO" wire=v1
	assert_eq "$(strict_count sink_reads)" $sinks "the number of sinks used"
}

# T15.  The link's first sign of trouble is a failed receive, which claims to be
# 4 GiB long; then it is a failed READ.
test_failed_completions() {
	load_module rio strict=1
	load_module rio_echo "listen=$ECHO"
	v1-peer connect "$ECHO" --bad frame-long
	v1-peer connect "$ECHO" --bad request-rkey
	! is_logged "refused a frame" || fail "a failed receive was parsed"
	user_connects "$ECHO" 100,65536
}
