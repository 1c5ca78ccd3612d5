# Completion for caslock(1). Commands and flags are read from --help, so they are always current.

# Prints each flag of a command, or with none those before it; "=" follows one that takes a value.
_caslock_flags() {
    "${COMP_WORDS[0]}" "$@" --help 2>/dev/null |
        awk -F '  +' '/^  -/ {
            count = split($2, words, /,? /)
            mark = words[count] ~ /^-/ ? "" : "="
            for (i = 1; i <= count; i++) if (words[i] ~ /^-/) print words[i] mark
        }'
}

_caslock_offer() { mapfile -t COMPREPLY < <(compgen "$@" -- "$current"); }

_caslock() {
    local current=${COMP_WORDS[COMP_CWORD]} command='' awaiting='' flags word operands=0 i
    COMPREPLY=()
    flags=$(_caslock_flags)
    for ((i = 1; i < COMP_CWORD; i++)); do
        word=${COMP_WORDS[i]}
        # Bash splits --db=sqlite:x at the = and the :.
        if [[ $word == [=:] ]]; then
            awaiting=${COMP_WORDS[i - 1]}
        elif [[ $awaiting ]]; then
            awaiting=
        elif [[ $word == -- ]]; then
            operands=1
        elif [[ $word == -* ]]; then
            if [[ $'\n'$flags == *$'\n'$word=* ]]; then awaiting=$word; fi
        elif [[ ! $command ]]; then
            command=$word
            flags=$(_caslock_flags "$command")
        elif ((++operands > 1)); then
            compopt -o default 2>/dev/null # These are the arguments of CMD.
            return 0
        fi
    done
    if [[ $current == = ]]; then current=; fi

    if [[ $awaiting == --on-loss ]]; then
        _caslock_offer -W 'stop continue'
    elif [[ $awaiting == --flavo*r ]]; then
        _caslock_offer -W 'mysql opengauss'
    elif [[ $awaiting ]]; then
        if [[ $awaiting == --db-file ]]; then compopt -o default 2>/dev/null; fi
    elif [[ $current == -* ]]; then
        _caslock_offer -W "${flags//=/} --help"
    elif [[ ! $command ]]; then
        _caslock_offer -W "$("${COMP_WORDS[0]}" --help | awk '/^  [a-z]/ { print $1 }')"
    elif [[ $command == schema ]]; then
        _caslock_offer -W 'sqlite postgresql mysql'
    elif [[ $command == run ]] && ((operands == 1)); then
        compopt -o filenames 2>/dev/null
        _caslock_offer -c
    fi
    return 0
}

complete -F _caslock caslock
