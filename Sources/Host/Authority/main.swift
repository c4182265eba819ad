import CMortiseWipingAllocator
import Glibc
import MortiseCore
import MortiseTerminal
import MortiseWire

do {
    try hardenProcess()
    mortise_configure_heap()
    // Above what a usual page of a sync takes, so that those reuse their memory.
    mortise_unmap_blocks_from(Int32(4 * Limits.syncPageBytes))
    try Invocation.run(commandLineWords())
} catch {
    Interruption.restoreTerminal()
    let error = MortiseError(forAdministrator: error)
    let isJSON = (try? commandLineWords())?.prefix { $0 != "--" }.contains(Option.json.name) == true
    if !isJSON || (try? show(JSON(["error": error.json]).text + "\n")) == nil {
        note("mortise-authority: \(error.message)")
        note(error.hint)
    }
    exit(Int32(error.code.rawValue))
}
