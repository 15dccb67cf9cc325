# SPDX-License-Identifier: GPL-2.0
#
# What the comparison and the scaling runs make of their samples.

def median:
	map(values) | sort
	| if length == 0 then null
	  else (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2 end;

def spread: (max - min) / median;

def by(key; summary): group_by(key) | map({ key: (.[0] | key), value: summary }) | from_entries;
