/// A header that was read from the database, with the anchor of the very bytes that it was read from.
struct StoredHeader {
    let header: Header
    let anchor: [UInt8]

    init(_ row: SealedHeader, key: HeaderKey) throws {
        guard let protection = row.protection,
            let plaintext = key.open(
                row.header, in: row.generation.headerContext(binding: row.binding, protection: protection))
        else { throw Header.damaged }
        let decode = Structure.isFormat1(plaintext) ? HeaderFormat1.decode : HeaderFormat2.decode
        do {
            let decoded = try decode(plaintext, row, protection)
            header = decoded.header
            anchor = row.generation.anchor(covering: decoded.anchoredBytes)
        } catch {
            throw MortiseError(error).cause == .newerFormat ? error : Header.damaged
        }
        guard (header.membership == nil) == (header.policy.managed == nil) else { throw Header.damaged }
    }
}

extension Header {
    /// The anchor that it has once it is stored: a digest of all but the counters.
    ///
    /// It is chained to the one before, so that no earlier header ever has the same.
    var anchor: [UInt8] {
        switch format {
        case .one: generation.anchor(covering: HeaderFormat1.anchoredBytes(of: self))
        case .two: generation.anchor(covering: HeaderFormat2.anchoredBytes(of: self))
        }
    }

    package func sealed(under key: HeaderKey) -> [UInt8] {
        let plaintext =
            switch format {
            case .one: HeaderFormat1.encode(self)
            case .two: HeaderFormat2.encode(self)
            }
        return key.seal(plaintext, in: generation.headerContext(binding: binding, protection: protection))
    }

    package static func open(_ row: SealedHeader, with key: HeaderKey) throws -> Header {
        try StoredHeader(row, key: key).header
    }
}

extension Generation {
    fileprivate func anchor(covering bytes: Secret) -> [UInt8] { Purpose.anchor.digest(Secret(copying: keyID), bytes) }
}
