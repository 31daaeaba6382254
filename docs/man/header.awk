# Makes cti(3) of cti.h. Each paragraph of declarations is followed by the comment that was above it.

function add_comment(text) {
    sub(/^ ?\/?\*\/? */, "", text)
    sub(/ *\*\/$/, "", text)
    if (text ~ /^---- /) {
        gsub(/ *---+ */, "", text)
        heading(text)
    } else if (text == "") {
        comment = comment (comment == "" ? "" : ".sp\n")
    } else if (sub(/^- /, "", text)) {
        comment = comment ".IP \\(bu 2\n" escaped(text) "\n"
    } else {
        comment = comment escaped(text) "\n"
    }
}

function end_paragraph() {
    if (code != "")
        printf ".PP\n.nf\n.ft B\n%s.ft\n.fi\n", code
    if (comment != "")
        printf code == "" ? ".PP\n%s" : ".RS\n%s.RE\n", comment
    code = comment = ""
}

NR == 1 {
    sub(/^\/\* cti: /, "")
    sub(/\.$/, "")
    start_page("cti", 3, $0)
    print ".SH SYNOPSIS\n.B #include <cti.h>\n.PP"
    print "pkg\\-config \\-\\-cflags \\-\\-libs common_tools_fe common_tools_be"
    heading("Description")
    in_comment = 1
    next
}

/^#(if|endif|include|define CTI_H$)/ || /^(extern "C" \{|\})$/ { next }

/^\/\*/ { end_paragraph(); in_comment = 1 }

in_comment { in_comment = $0 !~ /\*\/$/; add_comment($0); next }

/^$/ { end_paragraph(); next }

{ code = code escaped($0) "\n" }

END {
    end_paragraph()
    print ".SH SEE ALSO\n.BR cti (1),\n.BR cti\\-variables (7)"
}
