#compdef @NAME@
# Completion of @NAME@ for zsh, generated from its table of commands.
@NAMES@
local -a valued=(@VALUED@) menu
local -i index dashes=0
# The words so far that are no options, each with a space after it.
local named=''

for (( index = 2; index < CURRENT && ! dashes; index++ )); do
    if [[ $words[index] == -- ]]; then
        dashes=index
    elif (( $valued[(Ie)$words[index]] )); then
        (( index++ ))
    elif [[ $words[index] == -?* || -z $named && $words[index] == help ]]; then
        # _arguments would count these as operands where it does not know them.
        words[index]=()
        (( index--, CURRENT-- ))
    else
        named+="$words[index] "
    fi
done

case $named in
@TABLE@
esac
