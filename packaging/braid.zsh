#compdef braid
# The commands, flags and demos are read from the program's own help.

local -a choices
if [[ $PREFIX == -* ]]; then
    choices=(--help $($words[1] ${words[2,CURRENT-1][1]} --help 2>/dev/null |
        grep -E '^(Usage:|  -)' | grep -oE '(^| )(--[a-z]+|-e)\b'))
    compadd -a choices
elif ((CURRENT == 2)) || [[ $words[CURRENT-1] == demo ]]; then
    choices=(${(f)"$($words[1,CURRENT-1] --help 2>/dev/null | sed -nE 's/^  ([a-z]+)  +/\1:/p')"})
    _describe command choices
elif ((CURRENT == 3)) && [[ $words[2] == map ]]; then
    compadd import
else
    _files
fi
