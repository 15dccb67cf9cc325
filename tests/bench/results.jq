# SPDX-License-Identifier: GPL-2.0
#
# Makes results.json of the samples and the settings that report.sh passes.

include "statistics";

# The least and the aim of a load: a ratio, and to what.  "best" is the better
# peer.  Within a tenth, which is the noise, counts as level.
def goals: {
	"4k:1": [[1.0, "best"], [1.5, "best"]],
	"4k:32": [[1.5, "best"], [2.5, "best"]],
	"64k:8": [[0.9, "best"], [1.1, "best"]],
	"1m:8": [[0.9, "best"], [0.98, "link"]],
	"write:4k:32": [[1.0, "nfs"], [1.5, "nfs"]],
	"write:1m:8": [[1.0, "nfs"], [1.5, "nfs"]],
	"cold:1m": [[1.0, "nfs"], [1.2, "nfs"]],
	"create": [[1.0, "nfs-sync"], [1.0, "nfs"]],
	"stat": [[1.0, "nfs"], null],
	"list": [[1.0, "nfs"], null],
	"list-l": [[1.0, "nfs"], null],
	"delete": [[1.0, "nfs-sync"], [1.0, "nfs"]]
};

def over($divisor): if . and $divisor and $divisor > 0 then . / $divisor else null end;

def sample:
	split("\t") as [$round, $target, $load]
	| (split("\t")[3:] | map(if . == "-" then null else tonumber end))
		as [$ios, $bytes, $ms, $p99, $ticks, $packets, $requests]
	| {
		round: ($round | tonumber), target: $target, load: $load,
		ios: $ios, bytes: $bytes, seconds: ($ms / 1000),
		ios_per_second: ($ios * 1000 / ([$ms, 0.001] | max)),
		p99_us: $p99,
		cpu_us_per_io: ($ticks | over($ticks_per_second / 1e6) | over($ios)),
		packets_per_io: ($packets | over($ios)),
		work_requests_per_io: ($requests | over($ios))
	};

def medians:
	map(.ios_per_second) as $rates
	| {
		ios_per_second: ($rates | median),
		spread: ($rates | spread),
		p99_us: (map(.p99_us) | median),
		cpu_us_per_io: (map(.cpu_us_per_io) | median),
		packets_per_io: (map(.packets_per_io) | median),
		work_requests_per_io: (map(.work_requests_per_io) | median)
	};

def comparison($subject; $load):
	. as $results
	| def rate($target): $results.medians[$target // ""][$load].ios_per_second;
	([.targets[] | select(.kind == "peer" and rate(.name)).name] | max_by(rate(.))) as $best
	| def judge:
		if . == null then null else
			. as [$goal, $base]
			| (rate($subject) | over(rate(if $base == "best" then $best else $base end))) as $ratio
			| { goal: $goal, against: $base, ratio: $ratio,
			    met: (if $ratio then $ratio >= $goal else null end) }
		end;
	select(rate($subject))
	| {
		load: $load, target: $subject, best_peer: $best,
		ratio: (rate($subject) | over(rate($best))),
		at_least: (goals[$load][0] | judge),
		aim: (goals[$load][1] | judge)
	};

# The link through shared memory, against RDMA and the local disk.
def shared_memory:
	.medians as $medians
	| .settings.loads[] as $load
	| def rate($target): $medians[$target][$load].ios_per_second;
	select(rate("local"))
	| { "4k:1": 3, "1m:8": 3 }[$load] as $goal
	| (rate("local") | over(rate("fast"))) as $ratio
	| { load: $load, ext4: (rate("local") | over(rate("ext4"))),
	    ext4_cached: (rate("local") | over(rate("ext4-cached"))),
	    fast: $ratio,
	    at_least: (if $goal and $ratio then
		{ goal: $goal, against: "fast", ratio: $ratio, met: ($ratio >= $goal) }
	    else null end) };

# An entry's cost in the fullest directory, against that in the emptiest.
def growth:
	.medians as $medians
	| .targets[].name as $target
	| [.settings.name_loads[] | (split(":") + ["0"]) as [$verb, $others]
	   | { verb: $verb, others: ($others | tonumber),
	       rate: ($medians[$target][.].ios_per_second | values) }]
	| group_by(.verb)[] | select(length > 1) | sort_by(.others)
	| { target: $target, load: .[0].verb, from: .[0].others, to: .[-1].others,
	    ratio: (.[0].rate / .[-1].rate) };

{
	version: 1,
	date: (now | todate),
	machine: {
		kernel: $kernel, cores: $cores, emulated: $emulated,
		rdma_devices: ($devices | split(" ")), riofs: $riofs
	},
	settings: {
		loads: ($loads | split(" ")), rounds: $rounds, runtime: $runtime,
		name_loads: ($loads | split(" ")
			     | map(select(split(":")[0] | IN($name_loads | split(" ")[])))),
		file_mib: $file_mib, files: $files, guests: $guests
	},
	targets: [$ARGS.positional | range(0; length; 3) as $i | {
		name: .[$i], kind: .[$i + 1],
		directory: (if .[$i + 2] == "" then null else .[$i + 2] end)
	}],
	samples: [$samples | split("\n")[] | select(. != "") | sample]
}
| .medians = (.samples | by(.target; by(.load; medians)))
| [.targets[] | select(.kind == "riofs").name] as $ours
| (if $ours | index(["fast"]) then "fast" else $ours[0] end) as $subject
| .growth = [growth]
| .shared_memory = [shared_memory]
| .comparisons = [.settings.loads[] as $load | comparison($subject; $load)]
