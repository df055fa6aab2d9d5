# shellcheck shell=bash
# Completion for openpop. It reads the command's own --help, and needs no other file.

# _openpop_offer COMPGEN_ARGUMENT...: adds what matches the caller's `current`.
_openpop_offer() {
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "$current")
}

# Readline completes file names itself, with their quoting, when nothing is offered.
_openpop_offer_files() {
    compopt -o default
}

# _openpop_offer_value FORM: as the help names it.
_openpop_offer_value() {
    local interfaces=(/sys/class/net/*)
    case $1 in
    *'|'*) _openpop_offer -W "${1//|/ }" ;;
    *FILE*) _openpop_offer_files ;;
    FOLDER) compopt -o dirnames ;;
    NAME) _openpop_offer -W "${interfaces[*]##*/}" ;;
    HOST*)
        local earlier=${current%"${current##*,}"} current=${current##*,}
        _openpop_offer -A hostname -P "$earlier"
        ;;
    PROGRAM | COMMAND)
        [[ $current == */* ]] || _openpop_offer -c
        _openpop_offer_files
        ;;
    esac
}

_openpop() {
    local current=$2 openpop=${1/#\~\//$HOME/} help line spelling word at
    COMPREPLY=()
    if ((COMP_CWORD == 1)); then
        help=$("$openpop" --help 2>/dev/null | sed -n '/^Commands:$/,/^$/s/^  \([a-z-]*\) .*/\1/p')
        [[ $current == -* ]] && help='--help --version'
        _openpop_offer -W "$help"
        return
    fi

    help=$("$openpop" "${COMP_WORDS[1]}" --help 2>/dev/null) || return
    local -A forms=([--help]='')
    while IFS= read -r line; do
        [[ $line =~ ^\ \ ((-[a-zA-Z]),\ )?(--[a-z-]+)(\ ([^ ]+))? ]] || continue
        for spelling in ${BASH_REMATCH[2]} ${BASH_REMATCH[3]}; do
            forms[$spelling]=${BASH_REMATCH[5]}
        done
    done <<<"$help"

    # COMP_WORDS is also split at = : and @, which may lie inside a value.
    local typed=${COMP_LINE:0:COMP_POINT} words=() blank
    for ((at = 0; at <= COMP_CWORD; at++)); do
        blank=${typed%%[![:space:]]*}
        typed=${typed:${#blank}+${#COMP_WORDS[at]}}
        if [[ $blank ]] || ((at == 0)); then words+=("${COMP_WORDS[at]}"); else words[-1]+=${COMP_WORDS[at]}; fi
    done

    local usage=${help%%$'\n'*} awaited='' options_ended=''
    for word in "${words[@]:2:${#words[@]}-3}"; do
        if [[ $awaited ]]; then
            awaited=''
        elif [[ $word == -- ]]; then
            options_ended=yes
        elif [[ $word == -* && ! $options_ended ]]; then
            awaited=${forms[$word]-}
        elif [[ $usage == *PROGRAM* ]]; then
            _openpop_offer_files
            return
        fi
    done

    word=${words[-1]}
    if [[ $awaited ]]; then
        _openpop_offer_value "$awaited"
    elif [[ $word == --*=* && ! $options_ended ]]; then
        _openpop_offer_value "${forms[${word%%=*}]-}"
    elif [[ $word == -* && ! $options_ended ]]; then
        _openpop_offer -W "${!forms[*]}"
    elif [[ $usage == *PROGRAM* ]]; then
        _openpop_offer_value PROGRAM
    elif [[ ${usage##*]} == *\ [A-Z][A-Z]* ]]; then
        _openpop_offer_files
    fi
}

complete -F _openpop openpop
