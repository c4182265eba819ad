import Glibc
import MortiseCore

/// The system agent's resource limits. The administrator's file may change each figure.
struct Quotas: Sendable {
    var vaultMiB = Limits.vaultMiB
    var records = Limits.recordsPerVault
    /// How much of the disk is kept free. Nil for a share of the disk's size.
    var reserveMiB: Int?
    /// For one user's viewers.
    var viewMiB = min(physicalMemoryMiB / 16, Limits.viewMiB)
    /// For all key derivations together.
    var kdfMemoryMiB = min(max(physicalMemoryMiB / 2, Limits.kdfMemoryMiB.lowerBound), Limits.kdfMemoryMiB.upperBound)

    init() {}

    init(_ settings: SettingsValue) throws {
        for (key, value) in try settings.members() {
            switch key {
            case "vaultMiB": vaultMiB = try value.number(1...Limits.largestQuota)
            case "records": records = try value.number(1...Limits.largestQuota)
            case "reserveMiB": reserveMiB = try value.number(0...Limits.largestQuota)
            case "viewMiB": viewMiB = try value.number(1...Limits.largestQuota)
            case "kdfMemoryMiB": kdfMemoryMiB = try value.number(Limits.kdfMemoryMiB.lowerBound...Limits.largestQuota)
            default: throw value.unknown(among: ["vaultMiB", "records", "reserveMiB", "viewMiB", "kdfMemoryMiB"])
            }
        }
    }

    static var physicalMemoryMiB: Int { (sysconf(Int32(_SC_PHYS_PAGES)) * sysconf(Int32(_SC_PAGESIZE))) >> 20 }
}
