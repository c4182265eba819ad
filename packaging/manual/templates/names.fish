
# The names of one kind, if the vault is unlocked. Fish shows a document's size, which follows a tab, as its description.
function __mortise_names --argument-names kind
    set -l list ls
    string match -q 'documents*' $kind; and set list doc ls
    command mortise $list --if-unlocked 2>/dev/null
    string match -q '*+deleted' $kind; and command mortise $list --if-unlocked --deleted 2>/dev/null
end
