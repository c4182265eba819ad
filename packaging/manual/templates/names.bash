
# Sets `plain` to the last word of the line $1 without its quoting, and `quote` to the quotation mark that is open.
# It evaluates nothing, since a name may hold any text.
_mortise_unquote() {
    local index character
    plain='' quote=''
    for ((index = 0; index < ${#1}; index++)); do
        character=${1:index:1}
        if [[ $character == "$quote" ]]; then
            quote=''
        elif [[ ! $quote && $character == [\'\"] ]]; then
            quote=$character
        elif [[ $character == \\ && (! $quote || $quote == \" && ${1:index+1:1} == [\"\$\`\\]) ]]; then
            index=$((index + 1))
            plain+=${1:index:1}
        elif [[ ! $quote && $character == [[:blank:]] ]]; then
            plain=''
        else
            plain+=$character
        fi
    done
}

# Offers the names of the kind $1, if the vault is unlocked. Bash replaces only $2, which ends the word at the cursor.
_mortise_names() {
    local line=${COMP_LINE:0:COMP_POINT} list=(ls) plain quote kept escape
    [[ $1 == documents* ]] && list=(doc ls)
    _mortise_unquote "${line%"$2"}"
    kept=$(printf %s "$plain" | wc -c)
    _mortise_unquote "$line"
    case $quote in
    \') escape="s/'/'\\\\''/g" ;;
    \") escape='s/["$`\\]/\\&/g; s/!/"\\!"/g' ;;
    *) escape='s/[][ !"#$&'\''()*:;<=>?\\^`{|}~]/\\&/g' ;;
    esac
    mapfile -t COMPREPLY < <(
        {
            command mortise "${list[@]}" --if-unlocked -- "$plain"
            [[ $1 == *+deleted ]] && command mortise "${list[@]}" --if-unlocked --deleted -- "$plain"
        } 2>/dev/null | cut -f1 | cut -b"$((kept + 1))-" | LC_ALL=C sed "$escape"
    )
}
