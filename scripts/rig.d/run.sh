# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# One run, in the root: build, start the guests, watch them, give the verdict.
#
# Guest N shares $RUN/guestN with us.  It creates "started" there, appends to
# "output.log", leaves what its checkers found in "reports.log", and writes
# "status" last.  It then stays up, since its peers may still need it, and
# answers "dump" on its console with its tasks' stacks.  Or its script has cut
# its power, and its QEMU ends.

# How long the other guests get once one has failed.
GRACE_SECONDS=30
DUMP_SECONDS=15
KEPT_RUNS=20

STATUS_WARNING=123
STATUS_TIMEOUT=124
STATUS_LOST=125

# Ends when the guest's QEMU has, and all its output is shown.
stream_output() {
	local rank=$1 label=(cat)

	((GUESTS == 1)) || label=(sed -u "s/^/[$rank] /")
	tail -n +1 -f -s 0.05 --pid="${QEMU_PIDS[rank]}" \
		"$RUN/guest$rank/output.log" | "${label[@]}"
}

# A line sent before a guest listens is lost, so this is repeated.  It tells all
# guests, so that they start together.
has_started() {
	local rank

	for rank in "${!QEMU_PIDS[@]}"; do
		[[ $(<"$RUN/guest$rank/console.log") == *'the run starts'* ]] ||
			tell "$RUN/guest$rank" console "run $rank $EPOCHREALTIME"
	done
	[[ -e $RUN/guest$1/started ]]
}

start_guests() {
	local rank

	((!SWITCHED)) || start_switches
	for ((rank = 0; rank < GUESTS; rank++)); do
		describe_drives $rank
		start_qemu "$RUN/guest$rank" $rank "${DRIVES[@]}" "${RESUME[@]}"
		: >>"$RUN/guest$rank/output.log"
		stream_output $rank &
	done
	if ! await "${QEMU_PIDS[0]}" "$BOOT_SECONDS" links_are_up; then
		fail $STATUS_LOST "the guests' links did not come up"
		return
	fi
	for rank in "${!QEMU_PIDS[@]}"; do
		await "${QEMU_PIDS[rank]}" "$BOOT_SECONDS" has_started "$rank" ||
			fail $STATUS_LOST "guest $rank did not boot"
	done
}

# fail STATUS REASON: the first failure gives the run its status.
fail() {
	((STATUS)) || STATUS=$1
	REASONS+=("$2")
}

watch_guests() {
	local deadline=$((SECONDS + TIMEOUT + 1)) rank file status running=()
	local late="timed out after $TIMEOUT s"

	running=("${QEMU_PIDS[@]}")
	while ((${#running[@]} && SECONDS < deadline)); do
		sleep 0.1
		for rank in "${!running[@]}"; do
			file=$RUN/guest$rank/status
			alive "${running[rank]}" && [[ ! -s $file ]] && continue
			if [[ -s $file ]]; then
				status=$(<"$file")
				((status == 0)) || fail "$status" \
					"the script ended with status $status in guest $rank"
			else
				fail $STATUS_LOST \
					"guest $rank crashed or powered off"
			fi
			unset "running[rank]"
		done
		if ((STATUS && deadline > SECONDS + GRACE_SECONDS)); then
			deadline=$((SECONDS + GRACE_SECONDS))
			late="was stopped, since another had failed"
		fi
	done
	for rank in "${!running[@]}"; do
		fail $STATUS_TIMEOUT "guest $rank $late"
	done
}

# The console has the warnings even if the script clears the kernel's log, and
# the taint has them even if it silences the console.
check_warnings() {
	local rank dir

	for rank in "${!QEMU_PIDS[@]}"; do
		dir=$RUN/guest$rank
		[[ ! -s $dir/reports.log ]] || fail $STATUS_WARNING \
			"kmemleak or a sanitizer gave a report in guest $rank"
		sed -n '/^rig: the run starts/,$p' "$dir/console.log" |
			"$RIG_LIB/guest/rig-warnings" >"$dir/warnings.log" ||
			[[ -e $dir/tainted ]] || continue
		fail $STATUS_WARNING "the kernel of guest $rank gave a warning"
	done
}

# A guest too far gone to answer may still obey SysRq, which is a break and a
# letter on its console: 8 shows every message, l each CPU and t each task.
dump_guest() {
	local dir=$RUN/guest$1 pid=${QEMU_PIDS[$1]} key

	tell "$dir" console dump
	await "$pid" $DUMP_SECONDS test -e "$dir/dumped" && return
	for key in 8 l t; do
		alive "$pid" || return 0
		tell "$dir" monitor "chardev-send-break console"
		sleep 0.5
		tell "$dir" console $key
		sleep 2
	done
}

stop_guests() {
	stop_qemus
	wait
}

report_failure() {
	local file reason

	for file in "$RUN"/guest*/{warnings,reports,qemu}.log "$RUN"/switch.lo[g]; do
		head -n 70 "$file" >&2
	done
	for reason in "${REASONS[@]}"; do
		say "FAILED: $reason"
	done
	say "logs and task stacks: $LOGS"
	say "to run it again: $RERUN"
}

# Only failed runs are left, and of those only the latest.  A run that has no
# "rerun" yet is still going.
remove_old_runs() {
	find "${RUN%/*}" -ignore_readdir_race -maxdepth 2 -name rerun \
		-printf '%T@ %h\n' |
		sort -rn | tail -n +$((KEPT_RUNS + 1)) | cut -d' ' -f2- |
		xargs -rd '\n' rm -rf
}

clean_up() {
	stop_guests
	rm -rf "$TMPDIR" "$RUN"/{stage,switch} "$RUN"/*/*.in
	[[ ! -d $RUN ]] || echo "${RERUN-}" >"$RUN/rerun"
	remove_old_runs || true
}

run_guests() {
	local rank

	RUN=$1 STATUS=0 REASONS=()
	# shellcheck source=/dev/null
	. "$RUN/settings"
	shopt -s nullglob
	TMPDIR=$(mktemp -d /tmp/rig-XXXXXX)
	export TMPDIR
	trap clean_up EXIT
	trap 'exit 130' INT
	trap 'exit 143' TERM HUP

	lock_disks
	prepare_kernel
	build_and_stage
	prepare_machine
	declare -p ACCEL >>"$RUN/settings"
	start_guests
	((STATUS)) || watch_guests
	check_warnings
	if ((STATUS)); then
		for rank in "${!QEMU_PIDS[@]}"; do
			dump_guest "$rank"
		done
	fi
	stop_guests
	if ((STATUS)); then
		report_failure
	else
		rm -rf "$RUN"
	fi
	exit "$STATUS"
}
