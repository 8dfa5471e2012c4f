# Completion of evstat for bash. The candidates come from `evstat --complete`.
# shellcheck shell=bash

_evstat() {
    # bash splits words at `:` and `=`; join the pieces that no space separates.
    local rest=${COMP_LINE:0:COMP_POINT} words=() starts=() i piece
    for ((i = 0; i <= COMP_CWORD; i++)); do
        if ((i == 0)) || [[ $rest == [[:space:]]* ]]; then
            words+=("") starts+=("$i")
            rest=${rest#"${rest%%[![:space:]]*}"}
        fi
        piece=${rest:0:${#COMP_WORDS[i]}}
        words[-1]+=$piece
        rest=${rest:${#piece}}
    done

    local besides start word typed=${words[-1]//[\'\"\\]/}
    COMPREPLY=()
    {
        read -r besides start
        # bash replaces only $2, the end of the word.
        while IFS=$'\t' read -r word _; do COMPREPLY+=("$2${word:${#typed}}"); done
    } < <("${1/#\~/$HOME}" --complete "${words[@]:1}" 2>/dev/null)

    if [[ $besides == words ]]; then
        [[ ${#COMPREPLY[@]} == 1 && ${COMPREPLY[0]} == *[/:=] ]] && compopt -o nospace
    elif [[ $besides == command && $start == $((${#words[@]} - 1)) && $typed != */* ]]; then
        mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -c -- "$typed")
    elif [[ $besides == command ]] && declare -F _command_offset >/dev/null; then
        _command_offset "${starts[start]}"
    else
        compopt -o default
    fi
    return 0
}

complete -F _evstat evstat
