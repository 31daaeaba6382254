# Makes cti-variables(7) of variables.md, whose Markdown is headings, paragraphs and tables.
# Of the further pages that it is given, it takes only the tables of variables.

function formatted(text,    link) {
    text = escaped(text)
    while (sub(/`/, "\\fB", text))
        sub(/`/, "\\fR", text)
    while (match(text, /\[[^]]*\]\([^)]*\)/)) {
        split(substr(text, RSTART + 1, RLENGTH - 2), link, /\]\(/)
        text = substr(text, 1, RSTART - 1) link[1] " (\\fI" link[2] "\\fR)" \
               substr(text, RSTART + RLENGTH)
    }
    return text
}

NR == 1 {
    start_page("cti-variables", 7, "the environment variables that cti reads")
    heading("Description")
    next
}

FNR == 1 { page_title = substr($0, 3); rows = 0 }

page_title != "" && !rows {
    if ($0 !~ /^\| Variable \|/)
        next
    heading(page_title)
}

/^## / { heading(substr($0, 4)); in_paragraph = 0; next }

/^$/ { in_paragraph = rows = 0; next }

# A row is a name, then cells that keep their titles, then the meaning.
/^\|/ {
    last = split($0, cell, / *\| */) - 1
    if (++rows == 1)
        split($0, title, / *\| */)
    if (rows <= 2)
        next
    print ".TP\n" formatted(cell[2]) "\n" formatted(cell[last])
    for (i = 3; i < last; i++)
        if (cell[i] != "")
            print title[i] ": " formatted(cell[i]) "."
    next
}

{ print (in_paragraph++ ? "" : ".PP\n") formatted($0) }

END {
    print ".SH SEE ALSO\n.BR cti (1),\n.BR cti (3),"
    print "and the pages named above, in \\fIshare/doc/cti/docs\\fR under the prefix."
}
