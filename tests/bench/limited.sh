# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What the runs over limited links share.  Each has a NAME, its CASES, and GOALS
# as JSON; it supplies set_up, and measure_case, which sets BYTES and MILLISECONDS.

# shellcheck source=tests/guest/lib.sh
. "$TOP/tests/guest/lib.sh"
# shellcheck source=tests/bench/settings.sh
. "$BENCH/settings.sh"
# shellcheck source=tests/bench/fio.sh
. "$BENCH/fio.sh"
# shellcheck source=tests/bench/in-rig.sh
. "$BENCH/in-rig.sh"

CALL_POLL_SECONDS=0.3
FILE_BYTES=$((48 * MiB))

verify_whole() {
	run_fio "$1" "${WHOLE_FILE[@]}" --rw=read "${CHECKSUMS[@]}"
}

run_rounds() {
	local round turn target

	for ((round = 1; round <= ROUNDS; round++)); do
		echo "Round $round of $ROUNDS, after $SECONDS s"
		for turn in "${!CASES[@]}"; do
			target=${CASES[(turn + round - 1) % ${#CASES[@]}]}
			measure_case "$target"
			echo "$round $target $BYTES $MILLISECONDS" >>samples
		done
	done
}

drive() {
	rm -f "$OUT/$NAME".{json,txt}
	load_modules
	set_up
	run_rounds
	jq -n -L "$BENCH" -f "$BENCH/limited.jq" --rawfile samples samples \
		--argjson rounds "$ROUNDS" --argjson runtime "$RUNTIME" \
		--argjson link_kib "$LINK_KIB" --arg accel "$RIG_ACCEL" \
		--argjson guests "$RIG_GUESTS" --argjson goals "$GOALS" >"$OUT/$NAME.json"
	echo
	jq -r -L "$BENCH" -f "$BENCH/limited-table.jq" "$OUT/$NAME.json" |
		tee "$OUT/$NAME.txt"
}

# run_limited "ARGUMENTS" DEFAULT_LINK_KIB RIG_OPTION...
run_limited() {
	if [[ -z $1 ]]; then
		check_range ROUNDS "${ROUNDS:=5}" 1 1000
		check_range RUNTIME "${RUNTIME:=6}" 1 3600
		check_range LINK_KIB "${LINK_KIB:=$2}" 1024 1048576
		make_output_directory
		exec "$TOP/scripts/rig" run --timeout 14400 "${@:3}" --share "$OUT" \
			--env "ROUNDS=$ROUNDS" --env "RUNTIME=$RUNTIME" \
			--env "LINK_KIB=$LINK_KIB" "$BENCH/$NAME" --guest
	fi
	[[ $1 == --guest && -n ${RIG_RANK-} ]] ||
		refuse "this takes no arguments; run \"make bench-$NAME\""
	OUT=/share
	trap run_deferred EXIT
	mkdir "$SCRATCH"
	cd "$SCRATCH" || exit
	as_first_driver drive
}
