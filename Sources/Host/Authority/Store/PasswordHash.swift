import CMortiseSodium
import Glibc
import MortiseCore

/// Passwords, hashed with Argon2id.
enum PasswordHash {
    private static let memoryBytes = 64 << 20
    private static let passes = UInt64(3)
    private static let noMemory = MortiseError(
        .unavailable, "The authority has no memory to hash a password.", advice: "Try again.")

    static func make(_ password: Secret) throws -> String {
        var hash = [CChar](repeating: 0, count: Int(crypto_pwhash_STRBYTES))
        let status = withCharacters(of: password) {
            crypto_pwhash_str_alg(&hash, $0, $1, passes, memoryBytes, crypto_pwhash_ALG_ARGON2ID13)
        }
        guard status == 0 else { throw noMemory }
        return String(decoding: hash.prefix { $0 != 0 }.map { UInt8(bitPattern: $0) }, as: UTF8.self)
    }

    /// With no hash it takes just as long, so that timing does not reveal which accounts exist.
    static func verify(_ password: Secret, against hash: String) throws -> Bool {
        guard !hash.isEmpty else {
            _ = try make(password)
            return false
        }
        let isRight = withCharacters(of: password) { crypto_pwhash_str_verify(hash, $0, $1) } == 0
        // libsodium reports a lack of memory as a wrong password.
        guard isRight || hasMemory else { throw noMemory }
        return isRight
    }

    private static var hasMemory: Bool {
        let trial = mmap(nil, memoryBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
        return trial != MAP_FAILED && munmap(trial, memoryBytes) == 0
    }

    private static func withCharacters(of secret: Secret, _ body: (UnsafePointer<CChar>, UInt64) -> Int32) -> Int32 {
        secret.withExposedBytes {
            body(UnsafeRawPointer($0.start).assumingMemoryBound(to: CChar.self), UInt64($0.count))
        }
    }
}
