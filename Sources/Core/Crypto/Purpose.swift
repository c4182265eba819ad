/// Every label that a ciphertext or a derivation is bound to. No two uses share one.
package enum Purpose: String {
    // Ciphertexts.
    case header
    case wrapper
    case keyring
    case recipients
    case recordName = "record name"
    case recordKey = "record key"
    case retiredKey = "retired key"
    case field
    case login
    case document
    case documentName = "document name"
    case documentKey = "document key"
    case backupKey = "backup key"
    case backupFrame = "backup frame"
    case storedBackupRoot = "stored backup root"
    case logKeys = "log keys"
    case loggedName = "logged name"
    case dataRequest = "data request"
    case dataAnswer = "data answer"
    case spooledPage = "spooled page"
    case storedChange = "stored change"
    case storedPart = "stored part"
    case storedDataKey = "stored data key"
    case storedCodeKey = "stored code key"
    case storedAuthorityKeys = "stored authority keys"
    case ticket
    case escrowKey = "escrow key"
    case appItem = "app item"
    case heldKey = "held key"
    case recoverySeal = "recovery seal"

    // Derivations.
    case headerKey = "header key"
    case namedKey = "named key"
    case lifetimeRoot = "lifetime root"
    case appItemKey = "app item key"
    case appIndexKey = "app index key"
    case appAttribute = "app attribute"
    case diskKeyID = "disk key ID"
    case payloadKey = "payload key"
    case deviceBinding = "device binding"
    case gateSecret = "tpm gate secret"
    case gateMessage = "tpm gate message"
    case wrappingSeed = "wrapping seed"
    case nameTag = "name tag"
    case documentTag = "document tag"
    case nameKey = "name key"
    case siteTag = "site tag"
    case backupFrameKey = "backup frame key"
    case backupRoot = "backup root"
    case anchor
    case boot
    case importFingerprint = "import fingerprint"
    case answerBody = "answer body"
    case authoritySigningKey = "authority signing key"
    case authoritySealingKey = "authority sealing key"
    case authorityStoreKey = "authority store key"
    case authorityTagKey = "authority tag key"
    case passwordPepper = "password pepper"
    case uploadTag = "upload tag"
    case subjectTag = "subject tag"
    case attemptTag = "attempt tag"
    case escrowSeed = "escrow seed"

    // Signatures.
    case signedRequest = "petition"
    case response = "ruling"
    case keyHandover = "key handover"

    /// The version in this purpose's label. It is independent of the version of any stored structure.
    ///
    /// Raising it makes whatever was stored under the purpose unreadable, so it takes a migration of just that data.
    package var version: Int {
        switch self {
        // A purpose whose version is raised gets a case of its own here.
        default: 1
        }
    }

    /// The bytes that every context and derivation of this purpose starts with.
    package func write(algorithm: String, to writer: inout ByteWriter) {
        writer.text("mortise")
        writer.u32(version)
        writer.text(algorithm)
        writer.text(rawValue)
    }
}
