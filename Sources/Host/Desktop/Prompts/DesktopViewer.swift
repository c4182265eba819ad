import Glibc
@_spi(System) import MortiseSystem
import MortiseWire

/// Opens links and QR codes in the desktop's own programs, since pinentry can neither follow the one nor draw the other.
///
/// A code may hold a secret, so its picture is in the user's runtime folder, and only until this is released.
final class DesktopViewer {
    private var pictures: [String] = []

    deinit { for path in pictures { unlink(path) } }

    /// Any other scheme could start a program that the factor has picked.
    func open(link: String) {
        if ["https://", "http://"].contains(where: link.hasPrefix) { Self.open(link) }
    }

    func open(qrCode drawing: String) {
        guard let folder = environment("XDG_RUNTIME_DIR") else { return }
        let path = "\(folder)/mortise-code-\(UInt64.random(in: 0...(.max))).svg"
        guard (try? Descriptor(writing: path, afresh: true).write(Self.picture(of: drawing))) != nil else { return }
        pictures.append(path)
        Self.open(path)
    }

    /// The drawing as SVG. Each of its characters is two modules, of which the filled ones are light.
    static func picture(of drawing: String) -> String {
        let lines = drawing.split(separator: "\n")
        var squares: [String] = []
        for (line, characters) in lines.enumerated() {
            for (column, character) in characters.enumerated() {
                if !"█▀".contains(character) { squares.append("M\(column) \(2 * line)h1v1h-1z") }
                if !"█▄".contains(character) { squares.append("M\(column) \(2 * line + 1)h1v1h-1z") }
            }
        }
        let size = "0 0 \(lines.first?.count ?? 0) \(2 * lines.count)"
        return """
            <svg xmlns="http://www.w3.org/2000/svg" width="480" height="480" viewBox="\(size)" shape-rendering="crispEdges">\
            <rect width="100%" height="100%" fill="white"/><path d="\(squares.joined())"/></svg>

            """
    }

    private static func open(_ target: String) {
        guard let process = try? Subprocess(["xdg-open", target], isDetached: true) else { return }
        try? startDetachedThread { process.wait() }
    }
}
