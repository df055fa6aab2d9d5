# Turns a command's --help into a manual page. manual.sh sets the variables.

function escaped(text,    result, at, letter) {
    for (at = 1; at <= length(text); at++) {
        letter = substr(text, at, 1)
        result = result (letter in escapes ? escapes[letter] : letter)
    }
    return text ~ /^\./ ? "\\&" result : result
}

function section(title) {
    heading = title
    print ".SH " toupper(title)
}

BEGIN {
    escapes["\\"] = "\\e"
    escapes["-"] = "\\-"
    escapes["'"] = "\\(aq"
    printf ".TH %s 1 \"\" \"%s\"\n.nh\n.ad l\n", toupper(ENVIRON["NAME"]), ENVIRON["VERSION"]
    section("Name")
    print escaped(ENVIRON["NAME"] " - " ENVIRON["SUMMARY"])
    section("Synopsis")
}

heading == "Synopsis" && NF > 0 {
    sub(/^(Usage:)? +/, "")
    print (NR > 1 ? ".br\n" : "") "\\fB" escaped($0) "\\fR"
    next
}

heading == "Synopsis" {
    section("Description")
    next
}

NF == 0 {
    after_gap = 1
    next
}

after_gap && /^[A-Z][A-Za-z ]*:$/ {
    section(substr($0, 1, length($0) - 1))
    after_gap = 0
    next
}

# An item. What follows two spaces is its text, or in parentheses its variable.
/^  [^ ]/ {
    sub(/^  /, "")
    gap = index($0 "  ", "  ")
    rest = substr($0, gap)
    sub(/^ +/, "", rest)
    print ".TP\n\\fB" escaped(substr($0, 1, gap - 1)) "\\fR" (rest == "" ? "" : rest ~ /^\(/ ? " " : "\n") escaped(rest)
    after_gap = 0
    next
}

{
    sub(/^ +/, "")
    print (after_gap ? ".PP\n" : "") escaped($0)
    after_gap = 0
}

END {
    section("See also")
    count = split(ENVIRON["PAGES"], pages)
    for (page = 1; page <= count; page++)
        if (pages[page] != ENVIRON["NAME"])
            links = links (links ? ",\n" : "") "\\fB" escaped(pages[page]) "\\fR(1)"
    print links "\n.PP\nThe full manual is installed in share/doc/libopenpop. Begin with getting\\-started.md."
}
