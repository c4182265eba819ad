import CMortiseUTF8Proc
import Glibc
import MortiseCore

/// Substring search that ignores case and Unicode normalization.
struct TextSearch {
    private let wanted: [UInt8]

    init(for text: String) { wanted = Self.withFolded(Secret(copying: text.utf8)) { Array($0) } }

    func isFound(in text: Secret) -> Bool {
        Self.withFolded(text) { text in
            (0..<max(0, text.count - wanted.count + 1)).contains { memcmp(text.start + $0, wanted, wanted.count) == 0 }
        }
    }

    /// Bytes that are not UTF-8 are searched as they are.
    private static func withFolded<Result>(_ text: Secret, _ body: (UnsafeRawBufferPointer) -> Result) -> Result {
        let options = UTF8PROC_STABLE.rawValue | UTF8PROC_COMPOSE.rawValue | UTF8PROC_CASEFOLD.rawValue
        return text.withExposedBytes { bytes in
            var folded: UnsafeMutablePointer<UInt8>?
            let count = utf8proc_map(bytes.start, bytes.count, &folded, utf8proc_option_t(options))
            // The agent's allocator wipes what is freed.
            defer { free(folded) }
            return body(count < 0 ? bytes : UnsafeRawBufferPointer(start: folded, count: count))
        }
    }
}
