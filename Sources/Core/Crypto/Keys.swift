import CMortiseSodium

/// A 256-bit key. Each role has a type of its own, so that one cannot be passed for another.
package protocol SymmetricKey: Sendable {
    func withExposedBytes<Result>(_ body: (UnsafeRawBufferPointer) -> Result) -> Result
}

/// The size of every symmetric key, seed, share and digest.
package let keyBytes = 32

/// The size of every random identifier and salt.
package let identifierBytes = 16

/// The account data key: the one key that every way unwraps.
package typealias AccountKey = LockedKey<Role.Account>
/// Turns record names into tags.
package typealias IndexKey = LockedKey<Role.Index>
/// Encrypts record names.
package typealias NameKey = LockedKey<Role.Name>
/// Encrypts autofill's copy of each login, and nothing else.
package typealias ProviderKey = LockedKey<Role.Provider>
/// The device key's part in sealing the header.
package typealias HeaderKey = LockedKey<Role.Header>
/// Encrypts one version of one record.
package typealias RecordKey = TransientKey<Role.Record>
/// Encrypts the versions of one document that are written between two rotations. Each derives its own key from it.
package typealias DocumentKey = TransientKey<Role.Document>
/// Encrypts one backup.
package typealias BackupKey = TransientKey<Role.Backup>

package enum Role {
    package enum Account {}
    package enum Index {}
    package enum Name {}
    package enum Provider {}
    package enum Header {}
    package enum Record {}
    package enum Document {}
    package enum Backup {}
    package enum Log {}
    package enum Shared {}
    package enum Session {}
    package enum AppItems {}
    enum Signing {}
}

/// A key that lives for one operation, in wiped memory.
package struct TransientKey<Role>: SymmetricKey {
    package let secret: Secret

    package init() { secret = .random(count: keyBytes) }

    package init(_ secret: Secret) throws {
        guard secret.count == keyBytes else { throw ByteReader.malformed }
        self.secret = secret
    }

    package func withExposedBytes<Result>(_ body: (UnsafeRawBufferPointer) -> Result) -> Result {
        secret.withExposedBytes(body)
    }
}

/// A long-lived key, between guard pages in memory that is never swapped out or dumped.
///
/// Unchecked because the memory is read-only from the end of `init`.
package final class LockedKey<Role>: SymmetricKey, @unchecked Sendable {
    private let memory: UnsafeMutableRawPointer

    package init(_ secret: Secret = .random(count: keyBytes)) throws {
        guard secret.count == keyBytes else { throw ByteReader.malformed }
        startSodium()
        let allocated = sodium_malloc(keyBytes)
        // sodium_malloc does not say when it could not lock its memory; sodium_mlock does.
        guard let memory = allocated, sodium_mlock(memory, keyBytes) == 0 else {
            sodium_free(allocated)
            throw MortiseError(
                .failed, "There is no locked memory left to keep a key out of swap.",
                remedy: .advice("Raise the limit on locked memory (`ulimit -l`) to 64 KiB or more."))
        }
        secret.withExposedBytes { memory.copyMemory(from: $0.start, byteCount: keyBytes) }
        sodium_mprotect_readonly(memory)
        self.memory = memory
    }

    deinit { sodium_free(memory) }

    package var secret: Secret { withExposedBytes { Secret(copying: $0) } }

    package func withExposedBytes<Result>(_ body: (UnsafeRawBufferPointer) -> Result) -> Result {
        defer { extendLifetime(self) }
        return body(UnsafeRawBufferPointer(start: memory, count: keyBytes))
    }
}
