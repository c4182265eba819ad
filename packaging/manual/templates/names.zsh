
# Offers the names of the kind $1, if the vault is unlocked.
_mortise_names() {
    local -a list=(ls) names expl
    [[ $1 == documents* ]] && list=(doc ls)
    names=(${(f)"$(command mortise $list --if-unlocked 2>/dev/null)"})
    [[ $1 == *+deleted ]] && names+=(${(f)"$(command mortise $list --if-unlocked --deleted 2>/dev/null)"})
    # A document's size follows a tab.
    names=(${names%%$'\t'*})
    _wanted names expl name compadd -a names
}
