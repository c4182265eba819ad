import CPAM

/// Shows messages and prompts through the host's PAM conversation function.
struct Conversation {
    let handle: OpaquePointer
    let isSilent: Bool

    func say(_ text: UnsafeRawBufferPointer) { show(text, as: PAM_TEXT_INFO) }

    func showError(_ text: UnsafeRawBufferPointer) { show(text, as: PAM_ERROR_MSG) }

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

    private func show(_ text: UnsafeRawBufferPointer, as style: Int32) {
        // Some hosts refuse messages, and a touch works all the same.
        if !isSilent { _ = try? converse(style, text, suffix: "", answer: nil) }
    }

    private func converse(
        _ style: Int32, _ text: UnsafeRawBufferPointer, suffix: CText,
        answer: UnsafeMutablePointer<UnsafeMutablePointer<CChar>?>?
    ) throws(ClientError) -> Int32 {
        let suffix = suffix.bytes
        // Hosts may count on PAM's limit, which includes the NUL. The cut falls between characters.
        var count = min(text.count, Int(PAM_MAX_MSG_SIZE) - 1 - suffix.count)
        while count > 0, count < text.count, text[count] & 0xc0 == 0x80 { count -= 1 }
        return try WipedBuffer(count: count + suffix.count + 1).withBytes { line throws(ClientError) in
            // Control characters are blanked: a factor chooses this text, and the terminal's user is not yet logged in.
            for index in 0..<count {
                line[index] = text[index] < 0x20 || text[index] == 0x7f ? UInt8(ascii: " ") : text[index]
            }
            for index in suffix.indices { line[count + index] = suffix[index] }
            return mortise_converse(handle, style, answer, line.baseAddress?.assumingMemoryBound(to: CChar.self))
        }
    }
}
