/// The record that picks a vault's factors and sets their limits.
public struct Policy: Equatable, Sendable {
    /// How the person signs in, which fixes the baseline: the secret that is never destroyed.
    package enum SignIn: String, CaseIterable, Sendable {
        case password
        case sso

        package var baseline: Kind {
            switch self {
            case .password: "password"
            case .sso: "passcode"
            }
        }
    }

    /// What only an authority's policy has.
    package struct Managed: Equatable, Sendable {
        package var maxOfflineSeconds = 14 * 86400
        package var signInEverySeconds: Int?
        package var baselineTries = 10
    }

    /// Makes an unstated sign-in method equal to the default one, since storing a policy states it.
    @propertyWrapper
    package struct EqualWhenDefault: Equatable, Sendable {
        package var wrappedValue: SignIn?

        package init() {}

        package static func == (one: Self, other: Self) -> Bool {
            one.wrappedValue ?? .password == other.wrappedValue ?? .password
        }
    }

    /// Nil in a personal vault.
    package var managed: Managed?
    /// Nil where the file does not say. A vault's sign-in method is fixed, so there nil means "as before".
    @EqualWhenDefault package var statedSignIn: SignIn?
    package internal(set) var unlockWith = [WayEntry.anyKind]
    /// The spare ways, which stand in for the recovery key on another machine.
    package internal(set) var recoverWith: [Way] = []
    package var factorOptions: [Kind: [String: String]] = [:]
    package var idleLockSeconds: Int?
    package var pinTries = 10
    var allowSoftwarePIN = false
    var requireHardwareKey = false
    package var minPasswordLength = 8
    var minPasscodeLength = 10
    /// Nil to calibrate at each enrolment.
    package var kdfParameters: KDFParameters?
    /// How many former versions of a record are kept.
    package var keepVersions = 20
    /// How long a removed record or document can be brought back.
    package var keepDeletedSeconds = 90 * 86400

    /// The defaults for a personal vault: a password, and any strong factor alone.
    public init() {}

    mutating func set(_ key: String, to value: SettingsValue) throws {
        switch key {
        case "signIn": statedSignIn = try value.parse("\"password\" or \"sso\"", SignIn.init)
        case "unlockWith":
            unlockWith = try value.items(1...Limits.ways).map(WayEntry.init)
            guard unlockWith.flatMap(\.ways).count <= Limits.plainWays else {
                throw value.fault("stands for more than \(Limits.plainWays) plain ways")
            }
        case "recoverWith":
            recoverWith = try value.items(0...Limits.ways).map { try Way($0) }.distinct
            guard managed == nil || recoverWith.isEmpty else { throw value.fault("is for personal vaults only") }
        case "factorOptions": factorOptions = try Self.factorOptions(value, over: factorOptions)
        case "idleLock": idleLockSeconds = try Self.secondsOrNever(value)
        case "pinTries": pinTries = try value.number(1...10)
        case "allowSoftwarePIN": allowSoftwarePIN = try value.flag()
        case "requireHardwareKey": requireHardwareKey = try value.flag()
        case "minPasswordLength": minPasswordLength = try value.number(1...Limits.requiredCharacters)
        case "minPasscodeLength": minPasscodeLength = try value.number(6...Limits.requiredCharacters)
        case "kdf":
            kdfParameters =
                value.isText("calibrated") ? nil : try Self.kdfParameters(value, over: kdfParameters ?? .floor)
        case "keepVersions": keepVersions = try value.number(0...Limits.keptVersions)
        case "keepDeleted": keepDeletedSeconds = try Self.seconds(value)
        case "maxOfflineAge", "signInEvery", "baselineTries":
            guard managed != nil else { throw value.fault("is for managed vaults only") }
            try managed?.set(key, to: value)
        default: throw value.unknown(among: members.map(\.0))
        }
    }

    package var members: [(String, JSON)] {
        let options = factorOptions.sorted { $0.key.description < $1.key.description }.map { kind, options in
            (kind.description, JSON.object(options.sorted(by: <).map { ($0, .string($1)) }))
        }
        let kdf = kdfParameters.map { JSON(["memoryMiB": .number($0.memoryMiB), "passes": .number($0.passes)]) }
        return [
            ("signIn", .string(signIn.rawValue)),
            ("unlockWith", .array(unlockWith.map(\.json))),
            ("factorOptions", .object(options)),
            ("idleLock", .string(idleLockSeconds.map(Self.duration) ?? "never")),
            ("pinTries", .number(pinTries)),
            ("allowSoftwarePIN", .bool(allowSoftwarePIN)),
            ("requireHardwareKey", .bool(requireHardwareKey)),
            ("minPasswordLength", .number(minPasswordLength)),
            ("minPasscodeLength", .number(minPasscodeLength)),
            ("kdf", kdf ?? .string("calibrated")),
            ("keepVersions", .number(keepVersions)),
            ("keepDeleted", .string(Self.duration(keepDeletedSeconds))),
        ] + (managed?.members ?? [("recoverWith", .array(recoverWith.map { .string($0.description) }))])
    }

    /// For each key that the first release lacks, the version of the stored format that added it.
    ///
    /// A new key takes the version that is not released yet. An authority sends no device a key that is too new for it.
    static let laterKeys = ["keepVersions": 2, "keepDeleted": 2, "recoverWith": 2]
}

extension Policy.Managed {
    fileprivate mutating func set(_ key: String, to value: SettingsValue) throws {
        switch key {
        case "maxOfflineAge": maxOfflineSeconds = try Policy.seconds(value)
        case "signInEvery": signInEverySeconds = try Policy.secondsOrNever(value)
        default: baselineTries = try value.number(1...Limits.baselineTries)
        }
    }

    fileprivate var members: [(String, JSON)] {
        [
            ("maxOfflineAge", .string(Policy.duration(maxOfflineSeconds))),
            ("signInEvery", .string(signInEverySeconds.map(Policy.duration) ?? "never")),
            ("baselineTries", .number(baselineTries)),
        ]
    }
}
