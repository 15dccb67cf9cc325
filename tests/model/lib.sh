# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash

# run_sim PROGRAM OPTION...
run_sim() {
	local program=$BUILD/model/$1

	flock "$TOP/$BUILD/lock" make -s -C "$TOP" -j"$(nproc)" \
		BUILD="$BUILD" "$program"
	"$TOP/$program" "${@:2}"
}
