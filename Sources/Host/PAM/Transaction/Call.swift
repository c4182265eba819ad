import CPAM

/// One call from libpam, for one line of a service's file.
struct Call {
    let transaction: Transaction
    let options: Options
    let conversation: Conversation

    init?(
        _ handle: OpaquePointer?, _ flags: Int32, _ count: Int32, _ words: UnsafeMutablePointer<UnsafePointer<CChar>?>?
    ) {
        guard let handle else { return nil }
        transaction = Transaction(handle: handle)
        // sudo always asks for silence, and would then seem to hang while a key waits for its touch. SDDM takes any
        // message for the start of a password change or for a failure, and then answers no prompt.
        let isSilent = flags & Int32(PAM_SILENT) != 0 && !transaction.isSudo || transaction.service == "sddm"
        conversation = Conversation(handle: handle, isSilent: isSilent)
        let complaint: CText = "skipped an unknown or bad option: "
        options = Options(UnsafeBufferPointer(start: words, count: words == nil ? 0 : max(Int(count), 0))) {
            mortise_log(handle, LOG_ERR, complaint.start, $0.start)
        }
    }

    func debug(_ event: CText, _ detail: CText = "") {
        if options.isDebugging { log(LOG_DEBUG, event, detail) }
    }

    func report(_ fault: Fault) {
        guard fault.needsAttention else { return debug("gave up: ", fault.explanation) }
        log(LOG_ERR, "gave up: ", fault.explanation)
    }

    private func log(_ priority: Int32, _ event: CText, _ detail: CText) {
        mortise_log(transaction.handle, priority, event.start, detail.start)
    }
}
