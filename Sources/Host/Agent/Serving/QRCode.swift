import CMortiseQR

enum QRCode {
    /// The light border that scanners need, in modules.
    private static let margin = 4

    /// The code in block characters, two rows of modules to a line. Light modules are the filled ones, as suits a dark terminal.
    ///
    /// Nil if the text is too long for a code, or libqrencode is not installed.
    static func drawing(of text: String) -> String? {
        guard let library = mortise_load_qr()?.pointee, let code = library.encode(text, 0, QR_ECLEVEL_L) else {
            return nil
        }
        defer { library.free(code) }
        let width = Int(code.pointee.width)
        func isLight(_ column: Int, _ row: Int) -> Bool {
            !(0..<width ~= column && 0..<width ~= row) || code.pointee.data[row * width + column] & 1 == 0
        }
        return stride(from: -margin, to: width + margin, by: 2).map { row in
            (-margin..<width + margin).map { column in
                isLight(column, row) ? isLight(column, row + 1) ? "█" : "▀" : isLight(column, row + 1) ? "▄" : " "
            }.joined()
        }.joined(separator: "\n")
    }
}
