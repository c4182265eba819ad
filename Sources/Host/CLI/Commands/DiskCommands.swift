import MortiseBase

extension Command {
    static let disks = [diskEnroll, diskRemove]

    static let diskEnroll = Command(
        synopsis: "disk enroll DEVICE", summary: "Let the vault open a LUKS2 data disk",
        options: [.keyFile] + Option.proof,
        details: """
            It needs a proof, and one of the disk's present passphrases. It adds a keyslot and a token, after which
            `cryptsetup open` asks the vault. The other keyslots stay. Under sudo it uses your vault, not root's. It does
            not serve the disk that the system boots from.
            """,
        examples: ["sudo mortise disk enroll /dev/sdb1"]
    ) { try DiskClient($0).enroll() }

    static let diskRemove = Command(
        synopsis: "disk remove DEVICE", summary: "Remove the vault's keyslot and token from a disk",
        options: Option.proof,
        details: "It needs a proof. It refuses to remove the disk's last keyslot.",
        examples: ["sudo mortise disk remove /dev/sdb1"]
    ) { try DiskClient($0).remove() }
}
