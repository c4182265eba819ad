import CPAM

/// Shows messages and prompts through the host's PAM conversation function.
struct Conversation {
    let handle: OpaquePointer
    let isSilent: Bool

    func say(_ text: UnsafeRawBufferPointer, isDrawing: Bool = false) {
        show(text, as: PAM_TEXT_INFO, isDrawing: isDrawing)
    }

    func showError(_ text: UnsafeRawBufferPointer, isDrawing: Bool = false) {
        show(text, as: PAM_ERROR_MSG, isDrawing: isDrawing)
    }

    func showError(_ text: CText) { showError(text.bytes) }

    /// The answer is wiped once `use` returns.
    func ask<Value: ~Copyable>(
        _ text: UnsafeRawBufferPointer, isHidden: Bool, then use: (CText) throws(ClientError) -> Value
    )
        throws(ClientError) -> Value
    {
        var answer: UnsafeMutablePointer<CChar>?
        defer { wipeAndFree(answer) }
        let style = isHidden ? PAM_PROMPT_ECHO_OFF : PAM_PROMPT_ECHO_ON
        guard try converse(style, text, suffix: ": ", answer: &answer) == PAM_SUCCESS, let answer else {
            throw .conversationFailed
        }
        return try use(CText(answer))
    }

    private func show(_ text: UnsafeRawBufferPointer, as style: Int32, isDrawing: Bool) {
        // Some hosts refuse messages, and a touch works all the same.
        if !isSilent { _ = try? converse(style, text, suffix: "", keepingLines: isDrawing, answer: nil) }
    }

    private static func holdsLink(_ text: UnsafeRawBufferPointer) -> Bool {
        text.indices.contains { text[$0...].starts(with: ("://" as CText).bytes) }
    }

    private func converse(
        _ style: Int32, _ text: UnsafeRawBufferPointer, suffix: CText, keepingLines: Bool = false,
        answer: UnsafeMutablePointer<UnsafeMutablePointer<CChar>?>?
    ) throws(ClientError) -> Int32 {
        let suffix = suffix.bytes
        // Hosts may count on PAM's limit, which includes the NUL. But a link or a code is of no use unless it is whole,
        // and pam_motd's messages are long too. The cut falls between characters.
        let isWhole = keepingLines || answer == nil && Self.holdsLink(text)
        var count = min(text.count, isWhole ? Limits.wholeMessageBytes : Int(PAM_MAX_MSG_SIZE) - 1 - suffix.count)
        while count > 0, count < text.count, text[count] & 0xc0 == 0x80 { count -= 1 }
        return try WipedBuffer(count: count + suffix.count + 1).withBytes { line throws(ClientError) in
            for index in 0..<count { line[index] = text[index].blankedIfControl(keepingLines: keepingLines) }
            for index in suffix.indices { line[count + index] = suffix[index] }
            return mortise_converse(handle, style, answer, line.baseAddress?.assumingMemoryBound(to: CChar.self))
        }
    }
}
