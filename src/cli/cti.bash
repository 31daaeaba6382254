# Completion for cti, in bash, or in zsh after `autoload bashcompinit; bashcompinit`.
# shellcheck shell=bash

# Commands and options come from --help, so that they are never out of date.
_cti() {
    local cti=${COMP_WORDS[0]} command=${COMP_WORDS[1]} word=${COMP_WORDS[COMP_CWORD]}
    local previous=${COMP_WORDS[COMP_CWORD - 1]} choices=
    [ "$word" != = ] || word=
    [ "$previous" != = ] || previous=${COMP_WORDS[COMP_CWORD - 2]}

    if [ "$COMP_CWORD" = 1 ]; then
        choices=$("$cti" --help | sed -n 's/^  \([a-z]*\)   *[A-Z].*/\1/p')
    elif [[ $previous == --format || $previous == -f ]]; then
        choices="text json"
        [ "$command" = ps ] || choices+=" folded html"
    elif [[ $previous == --signal || $previous == -s ]]; then
        choices=$(compgen -A signal SIG | cut -c4-)
    elif [[ " ${COMP_WORDS[*]:2:COMP_CWORD-2} " =~ \ (--|srun|mpiexec|mpirun|oshrun|aprun|flux)\  ]]; then
        : # the job's own words, for which the shell offers files
    elif [[ $word == -* ]]; then
        choices=$("$cti" "$command" --help 2>/dev/null | sed -n 's/^ *\(-., \)\?\(--[a-z-]*\).*/\2/p')
        [ "$command" != gdb ] || choices+=" -ex"
    elif [[ $command == run && $previous != --report && $previous != --core && $previous != -n ]]; then
        for previous in srun mpiexec mpirun oshrun aprun flux; do
            command -v "$previous" >/dev/null && choices+=" $previous"
        done
    fi
    COMPREPLY=()
    while read -r word; do COMPREPLY+=("$word"); done < <(compgen -W "$choices" -- "$word")
}

complete -o default -o bashdefault -F _cti cti
