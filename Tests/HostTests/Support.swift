import MortiseCore

extension String {
    var secret: Secret { Secret(copying: utf8) }
}

extension Secret {
    var text: String { withExposedBytes { String(decoding: $0, as: UTF8.self) } }
}

/// The code of the error that `body` throws. Nil if it throws none.
func failureCode<Value>(of body: () throws -> Value) -> MortiseError.Code? {
    do {
        _ = try body()
        return nil
    } catch {
        return MortiseError(error).code
    }
}
