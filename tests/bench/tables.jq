# SPDX-License-Identifier: GPL-2.0
#
# Prints results.json as tables.

include "text";

# "cell" gets a target's medians for one load.  Empty rows are left out.
def table($title; cell):
	. as $results
	| [.targets[].name as $name
	   | ["  " + $name, (.settings.loads[] as $load
		| $results.medians[$name][$load] + { load: $load, target: $name } | cell)]
	   | select(any(.[1:][]; . != "-"))] as $rows
	| select($rows != [])
	| "", $title, ([["", .settings.loads[]]] + $rows | aligned);

# "base" gets a load's comparison, and names a target.
def ratios($title; base):
	. as $results
	| table($title;
		.load as $load
		| ([$results.comparisons[] | select(.load == $load) | base][0] // "") as $base
		| $results.medians[$base][$load].ios_per_second as $rate
		| if .ios_per_second and $rate then .ios_per_second / $rate else null end
		| times);

def verdict:
	if . == null then "-", "-" else
		"\(.goal | times) \(.against)",
		if .met == null then "-"
		else "\(.ratio | times) \(if .met then "   met" else "missed" end)" end
	end;

def goals:
	select(any(.comparisons[]; .ratio or .aim.ratio))
	| "", "The goals of \(.comparisons[0].target)",
	([["", "Best peer", "Ratio", "At least", "", "Aim", ""],
	  (.comparisons[] | ["  " + .load, .best_peer // "-", (.ratio | times),
			     (.at_least | verdict), (.aim | verdict)])] | aligned);

def growth:
	select(.growth != [])
	| "", "The cost of an entry as the directory grows; the limit is 1.50x",
	([["", "Load", "From", "To", "Ratio"],
	  (.growth[] | ["  " + .target, .load, "\(.from)", "\(.to)", (.ratio | times)])]
	 | aligned);

def shared_memory:
	select(.shared_memory != [])
	| "", "Shared memory: local, against",
	([["", "ext4", "ext4-cached", "fast", "At least", ""],
	  (.shared_memory[] | ["  " + .load, (.ext4, .ext4_cached, .fast | times),
			       (.at_least | verdict)])] | aligned);

def tables($loads; $unit; $units):
	.settings.loads = $loads
	| table("\($units) per second"; .ios_per_second | fixed(0)),
	table("Best round less worst, of the median";
		if .spread then (.spread * 100 | fixed(0)) + "%" else "-" end),
	table("p99 latency, in microseconds"; .p99_us | fixed(0)),
	table("CPU per \($unit), in microseconds"; .cpu_us_per_io | fixed(1)),
	table("Packets per \($unit)"; .packets_per_io | fixed(2)),
	table("The client's work requests per \($unit)"; .work_requests_per_io | fixed(2)),
	(select([.targets[] | select(.kind == "riofs")] | length > 1)
	 | ratios("Against \(.comparisons[0].target)"; .target)),
	ratios("Against the best peer"; .best_peer);

conditions,
tables(.settings.loads - .settings.name_loads; "I/O"; "I/Os"),
tables(.settings.name_loads; "entry"; "Entries"),
growth,
shared_memory,
goals
