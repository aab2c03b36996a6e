
_hiveform_with_branches() {{
    local word="${{COMP_WORDS[COMP_CWORD]}}" branch
    [[ $word == -* ]] || branch="${{COMP_WORDS[COMP_CWORD-1]}}"
    case $branch in
        {names}|--to|--after)
            COMPREPLY=()
            while IFS= read -r branch; do
                [[ $branch == "$word"* ]] && COMPREPLY+=("$(printf %q "$branch")")
            done < <(hiveform branches 2>/dev/null) ;;
        *) _hiveform "$@" ;;
    esac
}}
complete -F _hiveform_with_branches -o bashdefault -o default hiveform
