# SPDX-License-Identifier: GPL-2.0
#
# Sums the samples of "perf script -F comm,ip,sym,dso" by owner.  A sample
# belongs to the innermost frame that has an owner, so a copy or a lock counts
# for its caller; with no such frame, it belongs to its process.  Needs gawk.

function frame_owner(symbol, object) {
	if (object ~ /[[\/](kio|rio)(\]|\.ko)/ || symbol ~ /^(kio|rio|rcore)_/)
		return KERNEL
	if (object ~ /[[\/](rdma_|ib_|siw|mlx|virtio_net|udp_tunnel|lib(rxe|ibverbs))/ ||
	    symbol ~ /^_*(rxe|ib|ip|ip6|udp|skb|netif|napi|net_rx|dev_queue)_/)
		return NETWORK
	if (object ~ /[[\/](nfs|sunrpc|rpcrdma|nvme)/)
		return PEERS
	if (symbol ~ /^_*(schedule|try_to_wake_up|ttwu_|sched_ttwu|finish_task_switch)/ ||
	    symbol ~ /^_*(queue_work|process_one_work|worker_thread)/)
		return SCHEDULER
	if (symbol ~ /^(do_idle|default_idle|cpuidle_)/)
		return IDLE
	return ""
}

function process_owner(name) {
	if (name ~ /^swapper/)
		return IDLE
	if (name == "fio" || name == "many-files")
		return LOAD
	return name ~ /^(riofs|fuse_worker|csd|iou-)/ ? USER : OTHER
}

BEGIN {
	RS = ""
	FS = "\n"
	order[1] = IDLE = "idle"
	order[2] = NETWORK = "RDMA driver and network stack"
	order[3] = SCHEDULER = "scheduler and workqueues"
	order[4] = LOAD = "the load, and its system calls"
	order[5] = KERNEL = "kio and rio"
	order[6] = USER = "riofs, and its system calls"
	order[7] = PEERS = "NFS and NVMe-oF"
	order[8] = OTHER = "other"
}

{
	owner = ""
	for (i = 2; i <= NF && owner == ""; i++) {
		words = split($i, word, " ")
		owner = frame_owner(word[2], word[words])
	}
	split($1, word, " ")
	samples[owner == "" ? process_owner(word[1]) : owner]++
}

END {
	if (!NR) {
		print "perf recorded no sample" >"/dev/stderr"
		exit 1
	}
	printf "By owner, of %d samples\n", NR
	for (i = 1; i in order; i++)
		printf "  %-32s%5.1f%%\n", order[i], 100 * samples[order[i]] / NR
}
