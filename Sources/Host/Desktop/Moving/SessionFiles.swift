import Glibc
import MortiseSystem
import MortiseWire

/// The files in a user's own folders that make Mortise their Secret Service. They hide the system's, which stay.
struct SessionFiles {
    private static let mark = "# Written by `mortise desktop enable`, and removed by `mortise desktop disable`.\n"
    /// Ends the name of a file of the user's own that one of these has replaced.
    private static let savedEnding = ".before-mortise"

    private let data = environment("XDG_DATA_HOME") ?? (environment("HOME") ?? "") + "/.local/share"
    private let config = environment("XDG_CONFIG_HOME") ?? (environment("HOME") ?? "") + "/.config"
    let program = programFolder() + "/mortise-desktop"

    /// It is written first and removed last, so that an interrupted switch can be repeated.
    private var autostart: String { "\(config)/autostart/mortise-desktop.desktop" }

    var activation: String { "\(data)/dbus-1/services/\(SecretNames.service).service" }

    var isEnabled: Bool { isOwn(autostart) }

    /// Whether the bus would start Mortise for an app.
    var isActive: Bool { isOwn(activation) }

    func install() throws {
        for (path, text) in files {
            try Files.makeFolder(Files.parent(of: path))
            if try Files.exists(path), !isOwn(path) { try Files.rename(path, to: path + Self.savedEnding) }
            try Files.replace(path + ".new", with: Secret(copying: (Self.mark + text).utf8))
            try Files.rename(path + ".new", to: path)
        }
    }

    /// Lets the former service start again. ``isEnabled`` holds until ``finishRemoval()``.
    func beginRemoval() throws { try files.dropFirst().map(\.path).forEach(remove) }

    func finishRemoval() throws { try remove(autostart) }

    private var files: [(path: String, text: String)] {
        let command =
            (environment("MORTISE_HOME").map { ["/usr/bin/env", "MORTISE_HOME=\(resolvedPath($0) ?? $0)"] } ?? []) + [
                program
            ]
        // The bus splits `Exec` as a shell would.
        let exec = command.map(\.shellQuoted).joined(separator: " ")
        let unit = Files.parent(of: programFolder()) + "/lib/systemd/user/mortise-desktop.service"
        let hasUnit = command.count == 1 && access(unit, F_OK) == 0
        let start = "\(program.shellQuoted) --autostart"
        let services = [DesktopLoop.ownName, SecretNames.service].map { name in
            (
                "\(data)/dbus-1/services/\(name).service",
                "[D-BUS Service]\nName=\(name)\nExec=\(exec)\n"
                    + (hasUnit ? "SystemdService=mortise-desktop.service\n" : "")
            )
        }
        return [(autostart, "[Desktop Entry]\nType=Application\nName=Mortise\nExec=\(start)\nNoDisplay=true\n")]
            + services + [
                (
                    "\(config)/autostart/gnome-keyring-secrets.desktop",
                    "[Desktop Entry]\nType=Application\nName=Secret Storage Service\nHidden=true\n"
                ),
                (
                    "\(config)/systemd/user/gnome-keyring-daemon.service.d/mortise.conf",
                    "[Service]\nExecStart=\nExecStart=/usr/bin/gnome-keyring-daemon --foreground --components=pkcs11 --control-directory=%t/keyring\n"
                ),
                (
                    "\(data)/xdg-desktop-portal/portals/mortise.portal",
                    "[portal]\nDBusName=\(SecretNames.service)\nInterfaces=\(Interface.portal.name)\n"
                ),
            ]
    }

    private func remove(_ path: String) throws {
        if isOwn(path) { try Files.remove(path) }
        if try Files.exists(path + Self.savedEnding), try !Files.exists(path) {
            try Files.rename(path + Self.savedEnding, to: path)
        }
    }

    private func isOwn(_ path: String) -> Bool {
        (try? Files.read(path, upTo: Self.mark.utf8.count))?.withExposedBytes { $0.elementsEqual(Self.mark.utf8) }
            == true
    }
}
