#compdef musterctl
# Completion for musterctl in zsh. The program knows the candidates; its exit status 3 asks for files.

local -a typed=("${(@Q)words[1,CURRENT-1]}") names
local output line
typed=("${(@)typed/#\~\//$HOME/}")
output=$("$typed[1]" --complete "${(@)typed[2,-1]}" "${(Q)PREFIX}" 2>/dev/null </dev/null)
if (($? == 3)); then
    compset -P '--[^=]#='
    _files
    return
fi
for line in ${(f)output}; do
    # _describe takes NAME:DESCRIPTION, and an id often has colons of its own.
    names+=("${${${line%%$'\t'*}//\\/\\\\}//:/\\:}${${(M)line%%$'\t'*}/$'\t'/:}")
done
_describe musterctl names -M 'm:{[:lower:]}={[:upper:]}'
