import CMortiseUTF8Proc

extension Secret {
    /// The same text in Unicode's NFC, made without a copy in unwiped memory. Nil if it is not UTF-8.
    package var normalized: Secret? {
        let options = utf8proc_option_t(UTF8PROC_STABLE.rawValue | UTF8PROC_COMPOSE.rawValue)
        // No character decomposes into more scalars than twice its bytes. Encoding adds a terminator.
        let scalars = 2 * count + 1
        var length = -1
        let text = Secret(capacity: 4 * scalars) { buffer in
            buffer.start.withMemoryRebound(to: Int32.self, capacity: scalars) { buffer in
                let used = withExposedBytes { utf8proc_decompose($0.start, $0.count, buffer, scalars, options) }
                if 0..<scalars ~= used { length = utf8proc_reencode(buffer, used, options) }
            }
            return max(length, 0)
        }
        return length < 0 ? nil : text
    }
}
