# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What the guests hold at a quiet point, and how much more than at the first they
# may.  The allowances do not grow with the length of the run.  A connection has
# a descriptor and 400 KiB of frames, which are slab in the kernel and pinned in
# a process, so losing those fails within a few reconnects.

declare -A ALLOWANCES=(
	[slab]=1024 [vmalloc]=256 [pinned]=64 [rss]=1024 [descriptors]=0
)

# A process's two buffer pools, which it touches and pins as it comes to need
# them, a piece at a time.
POOL_KIB=$((64 * KiB))
POOL_PIECE_KIB=$((8 * KiB))

# libfuse adds a thread when all are busy, and each keeps its request buffer.
# With this threshold those are mappings of their own, apart from the heap.
WORKER_KIB=1100
export MALLOC_MMAP_THRESHOLD_=$((128 * KiB))

# Objects in use, and the allocations too large for a cache.  The stacks of the
# kernel's workers, which come and go, are left out of vmalloc.
kernel_use() {
	local cache

	drop_caches
	for cache in /sys/kernel/slab/*; do
		[[ -L $cache ]] || echo 1 >"$cache/shrink"
	done
	echo 1 >/proc/sys/vm/stat_refresh
	awk -v who="$1" '
		FILENAME ~ /slabinfo/ && FNR > 2 { slab -= ($3 - $2) * $4 / 1024 }
		$1 == "Slab:" { slab += $2 }
		$1 == "VmallocUsed:" { vmalloc += $2 }
		$1 == "KernelStack:" { vmalloc -= $2 }
		$1 == "nr_foll_pin_acquired" { pinned += 4 * $2 }
		$1 == "nr_foll_pin_released" { pinned -= 4 * $2 }
		$1 == "VmPin:" { pinned -= $2 }
		END {
			print who, "slab", int(slab)
			print who, "vmalloc", vmalloc
			print who, "pinned", pinned
		}' /proc/{slabinfo,meminfo,vmstat} "${@:2}"
}

# process_use NAME PID: outside its pools and its workers' buffers.  A sanitizer
# keeps freed memory, and looks for leaks itself.
process_use() {
	local descriptors=("/proc/$2/fd"/*) workers

	workers=$(awk '/^fuse_worker/ { n++ } END { print n + 0 }' \
		"/proc/$2"/task/*/comm)
	awk -v who="$1" -v pool=$POOL_KIB -v piece=$POOL_PIECE_KIB \
		-v buffers=$((workers * WORKER_KIB)) -v build="$RIG_BUILD" '
		/^[0-9a-f]+-/ { name = $6 }
		$1 == "Size:" { size = $2 }
		$1 == "Anonymous:" { resident = $2 }
		$1 == "VmFlags:" && / nr/ && size >= pool { pools += resident; next }
		$1 == "VmFlags:" && !/ nr/ && name == "" { mapped += resident; next }
		$1 == "VmFlags:" { rss += resident }
		$1 == "VmPin:" { pinned = $2 }
		END {
			rss += mapped > buffers ? mapped - buffers : 0
			if (build !~ /san/)
				print who, "rss", rss
			pieces = int((pinned < pools ? pinned : pools) / piece)
			print who, "pinned", pinned - pieces * piece
		}' "/proc/$2"/{smaps,status}
	echo "$1 descriptors ${#descriptors[@]}"
}

# guest_use NAME PID_FILE...
guest_use() {
	local file pid statuses=()

	for file in "${@:2}"; do
		pid=$(<"$file")
		file=${file##*/}
		process_use "${file%.pid}" "$pid"
		statuses+=("/proc/$pid/status")
	done
	kernel_use "$1" "${statuses[@]}"
}

server_use() {
	guest_use server "$CLUSTER"/csd*.pid
}

has_queue_pairs() {
	[[ $(rdma_objects) == *" and $1 queue pairs" ]]
}

# Prints lines of WHO WHAT AMOUNT.  It first waits for the servers to drop the
# connections that their clients gave up unheard.
measure_memory() {
	local live=$((${#MOUNTS[@]} * ${#SERVERS[@]}))

	on both wait_for 60 has_queue_pairs $live
	guest_use client "${MOUNTS[@]/%/.pid}"
	on_server server_use
}

# check_growth FIRST LAST: prints a table, and fails if an allowance is exceeded.
check_growth() {
	local who what first last verdict status=0 row='%-24s %8s %8s %10s%s\n'

	# shellcheck disable=SC2059
	printf "$row" 'memory, in KiB' first last allowance ''
	while read -r who what first _ _ last; do
		verdict=
		((last - first <= ALLOWANCES[$what])) || verdict=' exceeded' status=1
		# shellcheck disable=SC2059
		printf "$row" "$who $what" "$first" "$last" "+${ALLOWANCES[$what]}" \
			"$verdict"
	done < <(paste "$1" "$2")
	return $status
}
