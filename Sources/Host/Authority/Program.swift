import CMortiseWipingAllocator
import Glibc
import MortiseCore
import MortiseTerminal
import MortiseWire

let parser = ArgumentParser(
    [
        .initialize, .key, .keyList, .keyRotate, .keyRetire, .secretRotate, .serve, .policySet, .policyShow, .userAdd,
        .userList, .userPasswd, .userTOTP, .userPin, .userUnpin, .userDisable, .userEnable, .userRemove, .userReadable,
        .groupAdd, .groupRemove, .groupList, .groupJoin, .groupLeave, .deviceList, .deviceRevoke, .recordPut,
        .recordImport, .recordList, .recordRemove, .recordHistory, .recordUndo, .recordPurge, .docPut, .docList,
        .docRemove, .docHistory, .docUndo, .docPurge, .namedKeyList, .namedKeyGet, .log, .logTrim, .backup,
    ], commonOptions: [.data, .database], isStrict: true)

/// The whole of `mortise-authority`. It exits with the status of any error.
package func runAuthority() {
    do {
        try hardenProcess()
        mortise_configure_heap()
        // Larger than a usual page of a sync, so that those pages reuse their memory.
        mortise_unmap_blocks_from(Int32(4 * Limits.syncPageBytes))
        try run(commandLineWords())
    } catch {
        Interruption.restoreTerminal()
        let error = (error as? ArgumentParser.Failure).map(Help.error) ?? MortiseError(forAdministrator: error)
        let isJSON = (try? commandLineWords())?.prefix { $0 != "--" }.contains(Option.json.name) == true
        if !isJSON || (try? show(JSON(["error": error.json]).text + "\n")) == nil {
            note("mortise-authority: \(error.message)")
            note(error.hint)
        }
        exit(Int32(error.code.rawValue))
    }
}

private func run(_ words: [String]) throws {
    switch try parser.parse(words) {
    case .run(let command, let line):
        guard line.has(.data) else { throw ArgumentParser.Failure.missingOperand(Option.data.name, command) }
        try command.run(line)
    case .showVersion: try show("mortise-authority \(mortiseVersion)\n")
    case .showHelp(let command): try show(Help.page(of: command))
    case .listCommands(let word): try show(Help.overview(of: word))
    case .nothing: try show(Help.overview(of: nil))
    }
}
