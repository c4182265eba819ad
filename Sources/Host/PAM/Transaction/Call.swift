import CPAM

/// One call from libpam, for one line of a service's file.
struct Call {
    let transaction: Transaction
    let options: Options
    let conversation: Conversation

    init?(_ handle: OpaquePointer?, _ flags: Int32, _ count: Int32, _ words: Arguments) {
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
        if options.isDebugging { mortise_log(transaction.handle, LOG_DEBUG, event.start, detail.start) }
    }

    func report(_ error: ClientError) {
        let event: CText = "gave up: "
        guard error.needsAttention else { return debug(event, error.explanation) }
        mortise_log(transaction.handle, LOG_ERR, event.start, error.explanation.start)
    }
}
