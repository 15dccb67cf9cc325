# SPDX-License-Identifier: GPL-2.0
#
# The wording that the tables and the chart share.

def fixed($digits):
	if . == null then "-" else
		(. * pow(10; $digits) | round | tostring) as $all
		| (("0" * ($digits + 1 - ($all | length)) // "") + $all) as $all
		| if $digits == 0 then $all
		  else $all[:-$digits] + "." + $all[-$digits:] end
	end;

def times: if . == null then "-" else fixed(2) + "x" end;

# Rows of text: the first column is set left, and the others right.
def aligned:
	(transpose | map(map(length) | max)) as $widths
	| .[]
	| [to_entries[] | (" " * ($widths[.key] - (.value | length)) // "") as $pad
	   | if .key == 0 then .value + $pad else $pad + .value end]
	| join("  ") | sub(" +$"; "");

def conditions:
	(if .settings.guests == null then "This host"
	 elif .settings.guests == 1 then "Soft-RoCE in one guest"
	 else "Soft-RoCE between two guests" end)
	+ (if .machine.emulated then ", under emulation" else "" end)
	+ ": \(.machine.cores) core\(if .machine.cores == 1 then "" else "s" end)"
	+ (if .settings.guests == 2 then " each" else "" end)
	+ ", Linux \(.machine.kernel).",
	"Medians of \(.settings.rounds) round\(if .settings.rounds == 1 then "" else "s" end)"
	+ " of \(.settings.runtime) s, on a file of \(.settings.file_mib) MiB"
	+ (if .settings.name_loads == [] then "." else ", or of \(.settings.files) empty files." end);
