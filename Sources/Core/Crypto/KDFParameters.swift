import CMortiseSodium

/// The cost of Argon2id, which runs in one lane.
package struct KDFParameters: Equatable, Sendable {
    /// Below these a guess is too cheap; above them a stored header could exhaust the machine.
    package static let memoryBounds = 64...Limits.largestKDFMiB
    package static let passBounds = 3...Limits.largestKDFPasses
    package static let floor = KDFParameters(memoryMiB: memoryBounds.lowerBound, passes: passBounds.lowerBound)

    /// Calibration aims here. It spends memory first, but no more than a small machine can spare at login.
    private static let targetTime = Duration.milliseconds(500)
    private static let calibratedMemoryMiB = Limits.ordinaryKDF.memoryMiB
    /// The highest cost that calibration measures.
    package static let calibrating = KDFParameters(memoryMiB: calibratedMemoryMiB, passes: floor.passes)

    package var memoryMiB: Int
    package var passes: Int

    package init(memoryMiB: Int, passes: Int) {
        self.memoryMiB = memoryMiB
        self.passes = passes
    }

    package var isWithinBounds: Bool { Self.memoryBounds ~= memoryMiB && Self.passBounds ~= passes }

    /// Finds the cost that takes about half a second on this machine.
    package static func calibrated() throws -> KDFParameters {
        try calibrated { cost in
            let start = Machine.threadTime
            _ = try cost.stretch(.random(), salt: .random(count: identifierBytes))
            return Machine.threadTime - start
        }
    }

    package static func calibrated(timing measure: (KDFParameters) throws -> Duration) rethrows -> KDFParameters {
        func scaled(_ value: Int, by cost: KDFParameters, within bounds: ClosedRange<Int>) throws -> Int {
            let ratio = targetTime / max(try measure(cost), .milliseconds(1))
            return min(max(Int((Double(value) * ratio).rounded()), bounds.lowerBound), bounds.upperBound)
        }
        var cost = floor
        cost.memoryMiB = try scaled(cost.memoryMiB, by: cost, within: floor.memoryMiB...calibratedMemoryMiB)
        if cost.memoryMiB == calibratedMemoryMiB { cost.passes = try scaled(cost.passes, by: cost, within: passBounds) }
        return cost
    }

    /// This cost, raised wherever `other` asks for more.
    package func raised(to other: KDFParameters) -> KDFParameters {
        KDFParameters(memoryMiB: max(memoryMiB, other.memoryMiB), passes: max(passes, other.passes))
    }

    package func stretch(_ secret: Secret, salt: [UInt8]) throws -> Secret {
        guard isWithinBounds, salt.count == identifierBytes else { throw ByteReader.malformed }
        startSodium()
        return try Secret(capacity: keyBytes) { output in
            let status = secret.withExposedBytes { input in
                input.start.withMemoryRebound(to: CChar.self, capacity: input.count) {
                    crypto_pwhash(
                        output.start, UInt64(keyBytes), $0, UInt64(input.count), salt, UInt64(passes),
                        memoryMiB << 20, crypto_pwhash_ALG_ARGON2ID13)
                }
            }
            guard status == 0 else {
                throw MortiseError(
                    .failed, "Checking a secret takes \(memoryMiB) MiB of memory, which is not to be had.",
                    remedy: .advice("Close some programs, then try again."))
            }
            return keyBytes
        }
    }
}
