# Turns one command's --help into a man page. It takes the variables name, summary and version.

function escaped(text) {
	gsub(/\\/, "\\e", text)
	gsub(/-/, "\\-", text)
	gsub(/'/, "\\(aq", text)
	while (sub(/`/, "\\fB", text))
		sub(/`/, "\\fR", text)
	return "\\&" text
}

NR == 1 {
	sub(/^usage: /, "")
	printf ".TH %s 1 \"\" \"%s\"\n.nh\n.ad l\n", toupper(name), version
	printf ".SH NAME\n%s \\- %s\n", name, summary
	printf ".SH SYNOPSIS\n%s\n.SH DESCRIPTION\n", escaped($0)
	getline
	next
}

/^[A-Z][^.]*:$/ && after_blank {
	section = substr($0, 1, length($0) - 1)
	print ".SH " toupper(section)
	if (section == "Examples")
		print ".nf"
	after_blank = 0
	next
}

/^$/ {
	after_blank = 1
	next
}

# A command or an option, two spaces or more, and what it does.
/^  / && section != "Examples" && match($0, /[^ ]  +/) {
	term = substr($0, 1, RSTART)
	meaning = substr($0, RSTART + RLENGTH)
	sub(/^ +/, "", term)
	if (section == "Commands")
		term = name "-" term "(1)"
	printf ".TP\n\\fB%s\\fR\n%s\n", escaped(term), escaped(meaning)
	next
}

{
	if (after_blank)
		print ".PP"
	after_blank = 0
	sub(/^  /, "")
	print escaped($0)
}

END {
	print ".fi\n.SH SEE ALSO"
	print (name == "sonde" ? "The" : "\\fBsonde\\fR(1), and the") " manual in \\fIshare/doc/sonde\\fR."
}
