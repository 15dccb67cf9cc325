# SPDX-License-Identifier: GPL-2.0
#
# Turns lines of "load, target, reads per second" into the benchmark's tables.
# The variables "targets" and "loads" give their order.  Needs gawk.

function heading(title,    i, part) {
	printf "\n%-34s", title
	for (i = 1; i <= nr_loads; i++) {
		split(load[i], part, ":")
		printf "%10s", part[1] " d" part[2]
	}
	print ""
}

function table(title, values, format,    t, i) {
	heading(title)
	for (t = 1; t <= nr_targets; t++) {
		printf "  %-32s", label[target[t]]
		for (i = 1; i <= nr_loads; i++)
			printf format, values[target[t]][load[i]]
		print ""
	}
}

function ratios(base,    t, l, ratio) {
	if (!(base in median) || nr_targets < 2)
		return
	for (t in median)
		for (l in median[t])
			ratio[t][l] = median[t][l] / median[base][l]
	table("Against " label[base], ratio, "%9.2fx")
}

function summarize(t, l,    n, sorted) {
	n = asort(samples[t][l], sorted)
	median[t][l] = (sorted[int((n + 1) / 2)] + sorted[int(n / 2) + 1]) / 2
	spread[t][l] = 100 * (sorted[n] - sorted[1]) / median[t][l]
}

BEGIN {
	nr_targets = split(targets, target)
	nr_loads = split(loads, load)
	label["fast"] = "riofs fast path, checksum=off"
	label["fast-crc"] = "riofs fast path, checksum=on"
	label["slow"] = "riofs slow path, checksum=off"
	label["nfs"] = "NFSv3/RDMA"
	label["nvme"] = "NVMe-oF/RDMA"
	label["link"] = "ib_read_bw"
}

{ samples[$2][$1][NR] = $3 + 0 }

END {
	for (t in samples)
		for (l in samples[t])
			summarize(t, l)
	table("Reads per second", median, "%10.0f")
	table("Best less worst, of the median", spread, "%9.0f%%")
	ratios("nfs")
	ratios("nvme")
	ratios("link")
}
