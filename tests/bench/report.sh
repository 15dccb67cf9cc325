# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# From samples.tsv to results.json, and from that to the tables and the chart.

is_emulated() {
	[[ ${RIG_ACCEL-} == tcg || $(systemd-detect-virt 2>/dev/null) == qemu ]]
}

# Prints the name, kind and directory of each target, each ended by a NUL.
list_targets() {
	local target

	for target in "${targets[@]}"; do
		printf '%s\0' "$target" "${KINDS[$target]}" "${DIRS[$target]-}"
	done
}

write_results() {
	local emulated=false fields devices=(/sys/class/infiniband/*)

	! is_emulated || emulated=true
	[[ -e ${devices[0]} ]] || devices=()
	mapfile -d '' fields < <(list_targets)
	jq -n -L "$BENCH" -f "$BENCH/results.jq" --rawfile samples samples.tsv \
		--arg loads "${loads[*]}" --arg kernel "$(uname -r)" \
		--arg devices "${devices[*]##*/}" --arg riofs "$(riofs --version)" \
		--argjson emulated $emulated --argjson cores "$(nproc)" \
		--argjson guests "${GUESTS:-null}" --argjson rounds "$ROUNDS" \
		--argjson runtime "$RUNTIME" --argjson file_mib "$FILE_MIB" \
		--argjson files "$FILES" --arg name_loads "$NAME_LOADS" \
		--argjson ticks_per_second "$(getconf CLK_TCK)" \
		--args "${fields[@]}" >"$OUT/results.json"
}

report() {
	write_results
	jq -r -L "$BENCH" -f "$BENCH/chart.jq" "$OUT/results.json" >"$OUT/chart.svg"
	echo
	jq -r -L "$BENCH" -f "$BENCH/tables.jq" "$OUT/results.json" |
		tee "$OUT/report.txt"
}
