# shellcheck shell=bash
# Completion of braid for bash. The commands, flags and demos are read from the program's own help.

_braid_listed() {
    "$@" --help 2>/dev/null | sed -nE 's/^  ([a-z]+)  .*/\1/p'
}

_braid_flags() {
    "$@" --help 2>/dev/null | grep -E '^(Usage:|  -)' | grep -oE '(^| )(--[a-z]+|-e)\b'
    echo --help
}

_braid_formats() {
    case $1 in
    explain) echo text turtle dot ;;
    publish) echo csv json nmea raw ;;
    sparql) echo table json csv turtle ;;
    status | top) echo table json ;;
    *) echo table json csv ;;
    esac
}

# Where it offers nothing, bash completes the names of files.
_braid() {
    local program=${1/#\~/$HOME} word=$2 previous=$3 command=${COMP_WORDS[1]} choices=
    if ((COMP_CWORD == 1)); then
        choices="$(_braid_listed "$program") --help --version"
    elif [[ $previous == --format ]]; then
        choices=$(_braid_formats "$command")
    elif [[ $word == -* ]]; then
        choices=$(_braid_flags "$program" "$command")
    elif [[ $previous == demo ]]; then
        choices=$(_braid_listed "$program" demo)
    elif ((COMP_CWORD == 2)) && [[ $command == map ]]; then
        choices=import
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _braid braid
