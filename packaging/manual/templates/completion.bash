# Completion of @NAME@ for bash, generated from its table of commands.
@NAMES@
_@NAME@() {
@TABLE@

    # Bash cuts words at "=", ":" and "@", which the program does not.
    local word glue='' index words=()
    for ((index = 1; index <= COMP_CWORD; index++)); do
        word=${COMP_WORDS[index]}
        if [[ ${#words[@]} != 0 && ($word =~ ^[=:@]+$ || $glue && $word) ]]; then
            words[-1]+=$word
        else
            words+=("$word")
        fi
        [[ $word =~ ^[=:@]+$ ]] && glue=yes || glue=''
    done
    local current=${words[-1]} typed=$2
    unset 'words[-1]'

    local command=@NAME@ position=0 kind='' dashes=''
    for word in "${words[@]}"; do
        if [[ $kind == program ]]; then
            kind='file'
            break
        elif [[ $kind ]]; then
            kind=''
        elif [[ ! $dashes && $word == -- ]]; then
            dashes=yes kind=${children[$command]-}
        elif [[ ! $dashes && $word == -?* ]]; then
            kind=${values[$word]-}
        elif [[ ! ${menus[$command]-} ]]; then
            position=$((position + 1))
        elif [[ $word != help ]]; then
            command+=" $word"
        fi
    done

    if [[ ! $kind ]]; then
        if [[ ! $dashes && $current == --*=* ]]; then
            kind=${values[${current%%=*}]-text}
        elif [[ ! $dashes && $current == -* ]]; then
            kind="${options[$command]-} $common"
        else
            read -ra words <<<"${operands[$command]-}"
            kind=${menus[$command]-${words[position]-text}}
        fi
    fi

    COMPREPLY=()
    case $kind in
    text) ;;
    records* | documents*) _mortise_names "$kind" "$typed" ;;
    file) compopt -o default ;;
    folder) compopt -o dirnames ;;
    user) mapfile -t COMPREPLY < <(compgen -u -- "$typed") ;;
    program) mapfile -t COMPREPLY < <(compgen -c -- "$typed") ;;
    *) mapfile -t COMPREPLY < <(compgen -W "${kind//|/ }" -- "$typed") ;;
    esac
}

complete -F _@NAME@ @NAME@
