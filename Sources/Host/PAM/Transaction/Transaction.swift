import CPAM

/// What the host and the other modules have said about one login.
struct Transaction {
    let handle: OpaquePointer

    var user: CText? { item(PAM_USER) }

    var service: CText? { item(PAM_SERVICE) }

    /// Who ran `su` or `sudo`.
    var requestingUser: CText? { item(PAM_RUSER) }

    /// What a module above this one was given. libpam clears it around each `pam_authenticate` and `pam_chauthtok`.
    var password: CText? { item(PAM_AUTHTOK) }

    /// The password that is being replaced. Root is not asked for it.
    var oldPassword: CText? { item(PAM_OLDAUTHTOK) }

    /// Whether this is a person's interactive login. It is true unless the service or session is known not to be.
    var isInteractive: Bool {
        service.map(Self.isBackground(service:)) != true && item(PAM_TTY) != "cron"
            && variable("XDG_SESSION_CLASS").map(Self.isBackground(sessionClass:)) != true
    }

    var isSudo: Bool { service == "sudo" || service == "sudo-i" }

    /// SSH servers name their terminal "ssh". They count as remote even from localhost, which may be a tunnel.
    var isRemote: Bool {
        item(PAM_TTY) == "ssh" || item(PAM_RHOST).map(Self.isThisMachine) == false
            || service.map(Self.isNetwork(service:)) == true
    }

    /// Whether the host shows no prompt, but answers each with the one text that was typed into its own form.
    ///
    /// A host that is not root is taken for a screen locker, and many of those do so.
    var answersBlindly: Bool {
        switch service {
        case "sddm", "slim", "lxdm", "ly", "lemurs": true
        default: geteuid() != 0
        }
    }

    /// Whether a success that the host passes to `pam_end` means that the login was let in.
    ///
    /// LightDM and KDE's locker pass one whatever has happened, and a server's may be for only the first of several methods.
    var endsWithVerdict: Bool { !isRemote && service?.after("lightdm") == nil && service?.after("kde") == nil }

    /// Whether `su` or `sudo` may be taking its answers from a script, which sees no prompt.
    var mayBePiped: Bool { requestingUser != nil && isatty(STDIN_FILENO) == 0 }

    /// Whether sshd lists the methods that let this login in, and none of them takes a password. The list is empty
    /// until the session opens.
    var isAdmittedWithoutPassword: Bool {
        guard let methods = variable("SSH_AUTH_INFO_0") else { return false }
        return methods.afterFirst("password") == nil && methods.afterFirst("keyboard-interactive") == nil
    }

    /// A variable of the PAM environment, as the host or a module has set it. The process's environment is never read.
    func variable(_ name: CText) -> CText? { pam_getenv(handle, name.start).map { CText($0) } }

    /// The user, whom libpam asks for a name if the host has none yet.
    func askForUser() -> CText? {
        var name: UnsafePointer<CChar>?
        return pam_get_user(handle, &name, nil) == PAM_SUCCESS ? name.map { CText($0) } : nil
    }

    /// Has libpam ask for the password, unless a module has one. Those below find it with `try_first_pass`.
    func askForPassword() {
        var password: UnsafePointer<CChar>?
        pam_get_authtok(handle, PAM_AUTHTOK, &password, nil)
    }

    /// Leaves a password for the modules below, unless a module above has left one.
    func pass(on password: CText) { if self.password == nil { pam_set_item(handle, PAM_AUTHTOK, password.start) } }

    /// Nil if it is unset or empty.
    private func item(_ type: Int32) -> CText? {
        var value: UnsafeRawPointer?
        guard pam_get_item(handle, type, &value) == PAM_SUCCESS, let value else { return nil }
        let text = CText(value.assumingMemoryBound(to: CChar.self))
        return text.isEmpty ? nil : text
    }

    private static func isBackground(service: CText) -> Bool {
        switch service {
        // These act for someone who is logged in already.
        case "sudo", "sudo-i", "polkit-1", "doas", "systemd-run0", "runuser", "runuser-l", "chfn", "chsh": true
        case "cron", "crond", "anacron", "atd", "systemd-user": true
        case "gdm-launch-environment", "lightdm-greeter", "sddm-greeter": true
        case "cups", "dovecot", "ppp", "samba", "smtp", "vsftpd", "proftpd": true
        default: false
        }
    }

    /// These may name no remote host, or that of a proxy on this machine. An unknown service may be a screen locker.
    private static func isNetwork(service: CText) -> Bool {
        switch service {
        case "smtp", "smtpd", "submission", "postfix", "exim", "exim4", "sendmail", "saslauthd": true
        case "dovecot", "imap", "imaps", "pop", "pop3", "pop3s", "sieve": true
        case "ftp", "ftpd", "vsftpd", "proftpd", "pure-ftpd", "cups", "samba", "netatalk": true
        case "xrdp-sesman", "vnc", "tigervnc", "vncserver", "cockpit", "webmin": true
        case "ppp", "openvpn", "ocserv", "radiusd", "postgresql", "mysql", "mariadb": true
        case "apache", "apache2", "httpd", "nginx", "squid", "xmpp", "ejabberd": true
        default: false
        }
    }

    private static func isBackground(sessionClass name: CText) -> Bool {
        name == "greeter" || name == "lock-screen" || name.after("background") != nil || name.after("manager") != nil
    }

    /// The name is not resolved, since that could hang and would let a name server decide.
    private static func isThisMachine(_ host: CText) -> Bool {
        let localhost: CText = "localhost"
        if strcasecmp(host.start, localhost.start) == 0 { return true }
        let address = host.after("::ffff:") ?? host
        var version4 = in_addr()
        if inet_pton(AF_INET, address.start, &version4) == 1 { return version4.s_addr.bigEndian >> 24 == 127 }
        var version6: (UInt64, UInt64) = (0, 0)
        return inet_pton(AF_INET6, host.start, &version6) == 1 && version6 == (0, UInt64(1).bigEndian)
    }
}
