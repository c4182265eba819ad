import MortiseCore
import MortiseWire

// Checks of the position of Mortise's lines in a stack.
extension PAMChain {
    func orderFaults() -> [Finding] {
        let own = indices { $0.role != nil }
        guard !own.isEmpty else { return [] }
        let unread = brokenInclusions.map {
            $0.finding(
                "The file that this line takes in is missing, or leads back to it.",
                fix: "Check the name \($0.target.quoted).")
        }
        // Each of these faults changes the flow of the whole chain, so any further finding would only mislead.
        for faults in [unread + inclusions.compactMap(\.lineEndingFault), lines.indices.compactMap(jumpFault)]
        where !faults.isEmpty {
            return faults
        }
        return own.compactMap { placeFault(at: $0) ?? landingNote(at: $0) }
    }

    private func jumpFault(at index: Int) -> Finding? {
        let line = lines[index]
        guard case .jump(let count)? = line.control?[.success], steps().reaches(index) else { return nil }
        guard let landing = landing(from: index, over: count) else {
            return line.finding(
                "The jump over \(count.counting("line")) goes past the end of the stack, which PAM takes for a denial.",
                fix: line.role == .login ? "Make the line `sufficient`." : "Count the lines below it again.")
        }
        // A jump count that was right before one of Mortise's lines was inserted is now too short.
        let involved = (index + 1...landing).first { $0 < lines.count && lines[$0].role != nil }
        guard let own = line.role == nil ? involved : index, let role = lines[own].role,
            !admits(in: steps(afterSuccessAt: index)), line.module != "pam_succeed_if.so"
        else { return nil }
        let place = landing < lines.count ? "on \(lines[landing].mention)" : "at the end of the stack"
        guard own != index else {
            return line.finding(
                "The \(role.rawValue) line's jump over \(count.counting("line")) lands \(place), so its success is a denial.",
                fix: "Make it `sufficient`, or have it land on the pam_permit.so below pam_deny.so.")
        }
        return lines[own].finding(
            "The jump of \(line.mention) counts this \(role.rawValue) line, and lands \(place), so its success is a denial.",
            fix: role == .login
                ? "Move the line above \(line.mention)."
                : "Move the line below the pam_permit.so that the jump is meant to land on.")
    }

    /// A line between Debian's pam_deny.so and pam_permit.so works, but the jumps above it now land on it.
    private func landingNote(at index: Int) -> Finding? {
        guard index > 0, lines[index - 1].module == "pam_deny.so", lines[index - 1].file == lines[index].file,
            let source = (0..<index).first(where: {
                guard case .jump(let count)? = lines[$0].control?[.success] else { return false }
                return landing(from: $0, over: count) == index
            })
        else { return nil }
        return lines[index].finding(
            "The jump of \(lines[source].mention) lands on this line, and not on the one that it was counted for.",
            fix: "Move the line below the pam_permit.so that follows it.", as: .note)
    }

    private func placeFault(at index: Int) -> Finding? {
        let line = lines[index]
        guard let role = line.role else { return nil }
        guard steps().reaches(index) else {
            guard let last = steps().map(\.index).filter({ $0 < index }).max().map({ lines[$0] }) else { return nil }
            // A service may refuse everyone on purpose, and still include a shared file.
            guard admits(in: steps()) || last.file == line.file else { return nil }
            return line.finding(
                "The \(role.rawValue) line can never be reached: the stack ends, or jumps over it, at \(last.mention).",
                fix: role == .login
                    ? "Move it above \((lines[..<index].first(where: \.takesPassword) ?? last).mention)."
                    : "Move it to where a login that has succeeded passes, and make no line above it `sufficient`.")
        }
        switch role {
        case .login where line.isSecondFactor: return secondFactorFault(at: index)
        case .login: return loginFault(at: index)
        case .follow: return followFault(at: index)
        case .session: return keyringFault(at: index)
        case .password: return passwordFault(at: index)
        case .account: return nil
        }
    }

    private func loginFault(at index: Int) -> Finding? {
        let line = lines[index]
        if !steps(stoppingAt: \.takesPassword).reaches(index), let taker = lines.first(where: \.takesPassword) {
            return line.finding(
                "The login line is below \(taker.mention), so it is never reached until the password has been asked for.",
                fix: "Move it above that module, or above the `@include` that brings it in.")
        }
        // A wrong control is reported separately.
        guard ![.ok, .ignore, .bad, .die].contains(line.control?[.success] ?? .bad) else { return nil }
        let after = steps(afterSuccessAt: index, stoppingAt: \.takesPassword)
        if !admits(in: after), let taker = indices(where: \.takesPassword).first(where: after.reaches) {
            return line.finding(
                "After a tap, \(lines[taker].mention) still asks for the password.",
                fix: "Make the line `sufficient`, outside any substack.")
        }
        guard let gate = indices(where: \.isGate).first(where: { $0 > index && !after.reaches($0) }) else { return nil }
        return line.finding(
            "The login line is above \(lines[gate].mention), so a tap gets past that check.",
            fix: "Move it below the check.")
    }

    private func secondFactorFault(at index: Int) -> Finding? {
        let line = lines[index]
        for taker in indices(where: { $0.takesPassword && $0.role == nil }) where taker < index {
            guard admits(in: steps(afterSuccessAt: taker, stoppingAt: \.isSecondFactor)) else { continue }
            return line.finding(
                "A right password at \(lines[taker].mention) gets in without the second factor.",
                fix: "Move the line above that module, or to where a right password leads.")
        }
        if line.options.contains("sign_in"),
            let taker = lines[index...].first(where: { $0.takesPassword && $0.role == nil })
        {
            return line.finding(
                "A sign-in can pass this second factor with the same password that \(taker.mention) then takes.",
                fix: "Move the line below that module, where a sign-in with the login's password does not count.")
        }
        // With `sign_in`, a user who loses their factor can still sign in.
        guard !line.options.contains("recovery"), !line.options.contains("sign_in") else { return nil }
        return line.finding(
            "The login line is a second factor, so a tied user who loses theirs needs root to get back in.",
            fix: "Add the option `recovery`, and the recovery key can stand in.", as: .note)
    }

    private func followFault(at index: Int) -> Finding? {
        let line = lines[index]
        let takers = indices(where: \.takesPassword)
        if line.takesPassword, let reader = lines[index...].first(where: { $0.module == "pam_fprintd.so" }) {
            return line.finding(
                "The follow line asks for the password above \(reader.mention), which then still waits for a finger.",
                fix: "Move that module's line to the top, and make it and the login line `sufficient`.", as: .note)
        }
        guard !line.takesPassword, let last = takers.last else { return nil }
        guard let above = takers.last(where: { $0 < index }) else {
            return line.finding(
                "The follow line is above \(lines[last].mention), which takes the password, so it never sees one.",
                fix: "Move it below that module, or below the `@include` that brings it in.")
        }
        guard !takers.contains(where: { steps(afterSuccessAt: $0).reaches(index) }) else { return nil }
        return line.finding(
            "A right password never reaches the follow line: \(lines[above].mention) ends the stack, or jumps over it.",
            fix: "Move it to where a right password leads, or above that module with the option `take_password`.")
    }

    private func keyringFault(at index: Int) -> Finding? {
        guard lines[index].options.contains("keyring"),
            let keyring = lines[..<index].first(where: { $0.module == "pam_gnome_keyring.so" })
        else { return nil }
        return lines[index].finding(
            "The session line is below \(keyring.mention), which therefore never gets the keyring's secret.",
            fix: "Move it above that line.")
    }

    private func passwordFault(at index: Int) -> Finding? {
        let setters = indices(where: \.takesPassword)
        let passing = setters.filter { !steps(afterSuccessAt: $0).reaches(index) }
        guard let last = passing.last else { return nil }
        guard passing == setters else {
            return lines[index].finding(
                "\(lines[last].mention) ends the stack, so the vaults of its users keep their passwords after `passwd`.",
                fix: "Give that line the control `[success=1 default=ignore]`, if pam_deny.so is the next.", as: .note)
        }
        return lines[index].finding(
            "The password line is not reached once \(lines[last].mention) has changed the password.",
            fix: "Move it below `@include common-password`, and make no line above it `sufficient`.")
    }
}
