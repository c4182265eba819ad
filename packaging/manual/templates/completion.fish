# Completion of @NAME@ for fish, generated from its table of commands.
@NAMES@
# The words so far that are no options.
function __@NAME@_named
    set -l words (commandline -opc)[2..]
    test "$words[1]" = help; and set -e words[1]
    while set -q words[1]
        if contains -- $words[1] @VALUED@
            set -e words[1]
        else if not string match -qr -- '^-.' $words[1]
            printf '%s\n' $words[1]
        end
        set -e words[1]
    end
end

# Whether the command is WORDS.
function __@NAME@_in
    set -l named (__@NAME@_named)
    not set -q argv[1]; or test "$named[1..$(count $argv)]" = "$argv"
end

# Whether COUNT operands follow the command WORDS.
function __@NAME@_at --argument-names count
    __@NAME@_in $argv[2..]; and test (count (__@NAME@_named)) = (math (count $argv) - 1 + $count)
end

# What the program after "--" would be offered.
function __@NAME@_child
    set -l words (commandline -opc)
    set -l dashes (contains -i -- -- $words); or return
    set -l child (string escape -- $words[(math $dashes + 1)..]) (commandline -ct)
    complete --do-complete="$child"
end

complete -c @NAME@ -f
@TABLE@
