# SPDX-License-Identifier: GPL-2.0
#
# Turns a page of docs/ into a manual page, so that the reference is written
# once.  The page has a title, "<!-- man: NAME SECTION SUMMARY -->", a block of
# code, which is the synopsis, and then headings, paragraphs, code and tables.

BEGIN {
	nr_manuals = split("configuration.md mounting.md usage.md", pages)
	split("riofs.conf(5) mount.riofs(8) riofs(8)", titles)
	for (i = 1; i <= nr_manuals; i++)
		manual[pages[i]] = titles[i]
	# Few of these words are English, and a broken one cannot be pasted.
	PLAIN = ".nr HY 0\n.ds AD l\n.nh\n.ad l"
}

function replace(text, old, new,    at, done) {
	while ((at = index(text, old))) {
		done = done substr(text, 1, at - 1) new
		text = substr(text, at + length(old))
	}
	return done text
}

function literal(text) {
	text = replace(replace(text, "\\", "\\e"), "-", "\\-")
	return replace(replace(text, "'", "\\(aq"), "^", "\\(ha")
}

# A link becomes its text, and the name of its page if that is another.
function spell_links(text,    done, link, page) {
	while (match(text, /\[[^][]*\]\([^()]*\)/)) {
		done = done substr(text, 1, RSTART - 1)
		split(substr(text, RSTART + 1, RLENGTH - 2), link, /\]\(/)
		text = substr(text, RSTART + RLENGTH)
		page = link[2]
		sub(/#.*/, "", page)
		if (page in manual)
			page = manual[page]
		done = done link[1] (page == "" ? "" : " [" page "]")
	}
	return done text
}

function inline(text,    n, i, part, done) {
	n = split(spell_links(text), part, "`")
	for (i = 1; i <= n; i++) {
		if (i % 2 == 0) {
			done = done "\\fB" literal(part[i]) "\\fR"
			continue
		}
		while (sub(/\*/, "\\fI", part[i]))
			sub(/\*/, "\\fR", part[i])
		done = done part[i]
	}
	return done
}

function put(text) {
	print (text ~ /^[.']/ ? "\\&" : "") text
}

function heading(macro, text) {
	print macro " \"" text "\""
	fresh = 1
}

function begin_block() {
	if (!fresh)
		print ".PP"
	fresh = 0
}

function sentence(text) {
	return text (text ~ /\.$/ ? "" : ".")
}

function cells_of(row, cells,    n, i) {
	n = split(replace(substr(row, 3, length(row) - 4), "\\|", SUBSEP),
		  cells, / *\| */)
	for (i = 1; i <= n; i++)
		cells[i] = replace(cells[i], SUBSEP, "|")
	return n
}

# The first cell is the tag.  Then comes the meaning, and the rest by name.
function put_row(row,    cells, n, i, main) {
	n = cells_of(row, cells)
	main = columns[n] == "Meaning" ? n : 2
	print ".TP"
	put(inline(cells[1]))
	put(inline(sentence(cells[main])))
	for (i = 2; i <= n; i++)
		if (i != main && cells[i] != "")
			put(inline(columns[i] ": " sentence(cells[i])))
}

function end_paragraph() {
	if (paragraph == "")
		return
	begin_block()
	put(inline(paragraph))
	paragraph = ""
}

/^```/ && !in_code {
	in_code = 1
	begin_block()
	print ".EX"
	next
}

/^```/ {
	in_code = 0
	print ".EE"
	if (!described++)
		heading(".SH", "DESCRIPTION")
	next
}

in_code {
	put(literal($0))
	next
}

/^<!-- man: / {
	self = $3 "(" $4 ")"
	summary = $0
	gsub(/^<!-- man: [^ ]+ [^ ]+ | -->$/, "", summary)
	print ".\\\" SPDX-License-Identifier: GPL-2.0"
	print ".\\\" Made by \"make man\": edit " FILENAME
	print ".TH " toupper($3) " " $4 " " date " riofs"
	print PLAIN
	print ".SH NAME\n" $3 " \\- " summary
	heading(".SH", "SYNOPSIS")
	next
}

/^# |^<!--|^\|---/ {
	next
}

/^## / {
	heading(".SH", toupper(substr($0, 4)))
	next
}

/^### / {
	heading(".SS", substr($0, 5))
	next
}

/^\|/ && !in_table++ {
	cells_of($0, columns)
	# What the tags are goes without saying only for names.
	if (columns[1] !~ /^(Option|Key|Command|Counter)$/) {
		paragraph = "*" columns[1] ":*"
		end_paragraph()
	}
	next
}

/^\|/ {
	put_row($0)
	fresh = 0
	next
}

/^$/ {
	end_paragraph()
	in_table = 0
	next
}

{
	paragraph = paragraph (paragraph == "" ? "" : "\n") $0
	paragraph = replace(paragraph, "\n.", "\n\\&.")
}

END {
	end_paragraph()
	print ".SH \"SEE ALSO\""
	for (i = 1; i <= nr_manuals; i++)
		if (titles[i] != self)
			print ".BR " replace(titles[i], "(", " (") ","
	print ".BR rdma (8)\n.PP"
	print "Pages whose names end in .md are in \\fIshare/doc/riofs\\fR,"
	print "under the prefix of the installation."
}
