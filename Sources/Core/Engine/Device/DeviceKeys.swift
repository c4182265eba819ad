/// The device keys that a vault may be under. There is at least one, and no two have the same protection.
package struct DeviceKeys: Sendable {
    private let all: [any DeviceKey]

    package init(usual: any DeviceKey, former: (any DeviceKey)?) throws {
        guard usual.protection != former?.protection else {
            throw MortiseError(.badInput, "A vault cannot tell two device keys of one kind apart.")
        }
        all = [usual, former].compactMap { $0 }
    }

    /// The kind of key that a vault gets unless its host names another.
    package var usualProtection: DeviceProtection { all[0].protection }

    package func key(of header: Header) throws -> any DeviceKey { try key(with: header.protection) }

    package func key(with protection: DeviceProtection?) throws -> any DeviceKey {
        guard let protection else { throw Header.damaged }
        guard let device = all.first(where: { $0.protection == protection }) else {
            throw MortiseError(
                .unavailable,
                "The vault's device key is of the kind \"\(protection.rawValue)\", and there is none here.",
                remedy: .recover, cause: .deviceKeyLost)
        }
        return device
    }

    package func destroy(bindings: [[UInt8]]) throws {
        for binding in Set(bindings) { for device in all { try device.destroy(binding) } }
    }
}
