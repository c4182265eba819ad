import CLibc

/// Written once, by the loader, before any other code here runs. A thread-local variable would link the loader too.
nonisolated(unsafe) private var messageKey: pthread_key_t = 0
nonisolated(unsafe) private var hasMessageKey = false

/// Nothing refers to this by name: the dynamic loader calls every function in `.init_array`.
@section(".init_array") @used
private let makeMessageKey: @convention(c) () -> Void = { hasMessageKey = pthread_key_create(&messageKey, free) == 0 }

/// Each thread's last message, in memory that is freed when the thread ends.
enum LastError {
    static var text: CText { stored.map { CText($0.assumingMemoryBound(to: CChar.self)) } ?? "" }

    static func clear() { stored?.storeBytes(of: 0, as: UInt8.self) }

    /// Adds to the message, as far as there is room. The cut falls between characters.
    static func append(_ more: UnsafeRawBufferPointer) {
        guard let message = stored ?? allocate() else { return }
        let used = text.bytes.count
        var count = min(more.count, Limits.messageBytes - 1 - used)
        while count > 0, count < more.count, more[count] & 0xc0 == 0x80 { count -= 1 }
        for index in 0..<count { message.storeBytes(of: more[index], toByteOffset: used + index, as: UInt8.self) }
        message.storeBytes(of: 0, toByteOffset: used + count, as: UInt8.self)
    }

    /// Sets the message, and returns the code for bad input.
    static func refuse(_ message: CText) -> Int32 {
        clear()
        append(message.bytes)
        return Int32(Refusal.badInput.rawValue)
    }

    private static var stored: UnsafeMutableRawPointer? { hasMessageKey ? pthread_getspecific(messageKey) : nil }

    private static func allocate() -> UnsafeMutableRawPointer? {
        guard hasMessageKey, let message = calloc(Limits.messageBytes, 1) else { return nil }
        if pthread_setspecific(messageKey, message) == 0 { return message }
        free(message)
        return nil
    }
}
