# What the scripts that write manual pages share.

function escaped(text) {
    gsub(/\\/, "\\\\e", text)
    gsub(/-/, "\\\\-", text)
    return text ~ /^[.']/ ? "\\&" text : text
}

function start_page(name, section, summary) {
    print ".TH " toupper(name) " " section " \"\" \"cti " version "\""
    print ".nh\n.ad l"
    print ".SH NAME\n" name " \\- " summary
}

function heading(text) {
    print ".SH " escaped(toupper(text))
}
