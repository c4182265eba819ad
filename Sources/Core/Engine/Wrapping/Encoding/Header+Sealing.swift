extension Header {
    /// Decrypts a stored header. The anchor is that of the very bytes that it was read from.
    package static func open(_ row: SealedHeader, with key: HeaderKey) throws -> (header: Header, anchor: [UInt8]) {
        guard let protection = row.protection,
            let plaintext = key.open(
                row.header, in: row.generation.headerContext(binding: row.binding, protection: protection))
        else { throw damaged }
        let decode = Structure.isFormat1(plaintext) ? HeaderFormat1.decode : HeaderFormat2.decode
        do {
            let (header, anchoredBytes) = try decode(plaintext, row, protection)
            guard (header.membership == nil) == (header.policy.managed == nil) else { throw damaged }
            return (header, row.generation.anchor(covering: anchoredBytes))
        } catch {
            throw MortiseError(error).cause == .newerFormat ? error : damaged
        }
    }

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
}

extension Generation {
    fileprivate func anchor(covering bytes: Secret) -> [UInt8] { Purpose.anchor.digest(Secret(copying: keyID), bytes) }
}
