#!/bin/sh
# manual.sh OPENPOP FOLDER: writes a manual page for the command and for each subcommand, from their --help.
set -eu
openpop=$1 folder=$2
version=$("$openpop" --version)
overview=$("$openpop" --help)
commands=$(echo "$overview" | sed -n '/^Commands:$/,/^$/s/^  //p')
pages="openpop $(echo "$commands" | sed 's/ .*//; s/^/openpop-/')"

# write_page NAME SUMMARY HELP
write_page() {
    printf '%s\n' "$3" | NAME=$1 SUMMARY=$2 VERSION=$version PAGES=$pages awk -f "$(dirname "$0")/manual.awk" \
        >"$folder/page.new"
    mv "$folder/page.new" "$folder/$1.1"
}

mkdir -p "$folder"
rm -f "$folder"/openpop*.1
echo "$commands" | while read -r name summary; do
    help=$("$openpop" "$name" --help)
    write_page "openpop-$name" "$summary" "$help"
done
# Last, since make takes this one for all.
write_page openpop "run OpenMP programs on one machine or across several" "$overview"
