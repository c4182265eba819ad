// The numbers of the TPM 2.0 Library Specification, part 2, and of ESAPI. Swift cannot import C's macros for them.
import CMortiseTSS

/// libtss2's functions.
typealias TSS = UnsafePointer<mortise_tss>

/// ESAPI's name for something in the chip.
typealias Handle = ESYS_TR

extension Handle {
    static let password: Handle = 0x0ff
    static let owner: Handle = 0x101
    static let nothing: Handle = 0xfff
}

enum Algorithm {
    static let aes: UInt16 = 0x06
    static let hmac: UInt16 = 0x05
    static let keyedHash: UInt16 = 0x08
    static let sha256: UInt16 = 0x0b
    static let null: UInt16 = 0x10
    static let ecdsa: UInt16 = 0x18
    static let ecc: UInt16 = 0x23
    static let cfb: UInt16 = 0x43
    static let curveP256: UInt16 = 0x03
    static let digestBytes = 32
}

struct ObjectAttributes: OptionSet {
    let rawValue: UInt32

    static let fixedTPM = Self(rawValue: 1 << 1)
    static let fixedParent = Self(rawValue: 1 << 4)
    static let sensitiveDataOrigin = Self(rawValue: 1 << 5)
    static let userWithAuth = Self(rawValue: 1 << 6)
    static let adminWithPolicy = Self(rawValue: 1 << 7)
    static let noDA = Self(rawValue: 1 << 10)
    static let restricted = Self(rawValue: 1 << 16)
    static let decrypt = Self(rawValue: 1 << 17)
    static let sign = Self(rawValue: 1 << 18)
}

struct IndexAttributes: OptionSet {
    let rawValue: UInt32

    static let authWrite = Self(rawValue: 1 << 2)
    static let policyWrite = Self(rawValue: 1 << 3)
    static let extendType = Self(rawValue: 4 << 4)
    static let pinFailType = Self(rawValue: 8 << 4)
    static let ownerRead = Self(rawValue: 1 << 17)
    static let authRead = Self(rawValue: 1 << 18)
    static let noDA = Self(rawValue: 1 << 25)
}

struct SessionAttributes: OptionSet {
    let rawValue: UInt8

    static let continues = Self(rawValue: 1 << 0)
    /// The command's first parameter is encrypted.
    static let secretIn = Self(rawValue: 1 << 5)
    /// The response's first parameter is encrypted.
    static let secretOut = Self(rawValue: 1 << 6)
    static let audits = Self(rawValue: 1 << 7)
}

enum SessionType: UInt8 {
    case hmac = 0
    case policy = 1
}

enum Capability {
    static let handles: UInt32 = 1
    static let properties: UInt32 = 6

    static let firstLoadedSession: UInt32 = 0x0200_0000
    static let firstTransientObject: UInt32 = 0x8000_0000

    static let manufacturer: UInt32 = 0x105
    static let permanentFlags: UInt32 = 0x200
    static let startupFlags: UInt32 = 0x201
    static let indexCount: UInt32 = 0x202
    static let persistentCount: UInt32 = 0x208

    static let ownerAuthSet: UInt32 = 1 << 0
    static let storageEnabled: UInt32 = 1 << 1
}

let nvWriteCommand: UInt32 = 0x137
let hashCheckTag: UInt16 = 0x8024
let nullHierarchy: UInt32 = 0x4000_0007

/// A response code from the chip, or an error code from libtss2.
struct ResponseCode: Error, Equatable {
    enum Reason: UInt32 {
        case attributes = 0x082
        case hierarchy = 0x085
        case handle = 0x08b
        case reservedBits = 0x0a1
        case badAuth = 0x0a2
        case initialize = 0x100
        case failure = 0x101
        case disabled = 0x120
        case authUnavailable = 0x12f
        case nvSpace = 0x14b
        case nvDefined = 0x14c
        case objectMemory = 0x902
        case sessionMemory = 0x903
        case sessionHandles = 0x905
        case yielded = 0x908
        case testing = 0x90a
        case nvRate = 0x920
        case retry = 0x922
        case nvUnavailable = 0x923
    }

    static let transportError: UInt32 = 0xa000a

    let value: UInt32

    /// The code without the number of the handle, session or parameter that it is about.
    var reason: Reason? { own.flatMap { Reason(rawValue: $0 & 0x80 == 0 ? $0 : $0 & 0xbf) } }

    var isWarning: Bool { own.map { $0 & 0x980 == 0x900 } == true }

    /// Whether the command was not carried out, and may just be sent again.
    var asksForRepetition: Bool { [.yielded, .testing, .nvRate, .retry, .nvUnavailable].contains(reason) }

    var isOutOfHandles: Bool { [.objectMemory, .sessionMemory, .sessionHandles].contains(reason) }

    /// The TPM's own code. Nil unless it came from the chip, or from a resource manager on the chip's behalf.
    private var own: UInt32? { [0, 11].contains(value >> 16) ? value & 0xffff : nil }
}
