// What libpam calls. This code runs inside `login`, `sshd` and screen lockers, where a trap would end the host. So it
// uses no String, Array or class, whose allocations trap when memory is short, and checks every length from outside.
import CPAM

/// The words after `pam_mortise.so` on the line that is being run.
public typealias Arguments = UnsafeMutablePointer<UnsafePointer<CChar>?>?

/// Only the login line can let a user in or refuse one.
@c(pam_sm_authenticate)
public func authenticate(_ handle: OpaquePointer?, _ flags: Int32, _ count: Int32, _ words: Arguments) -> Int32 {
    guard let call = Call(handle, flags, count, words) else { return PAM_IGNORE }
    if call.options.isLogin { return LoginLine(call: call).authenticate() }
    FollowLine(call: call).authenticate()
    return PAM_IGNORE
}

/// The host has let the login in, or with `PAM_DELETE_CRED` is ending it.
@c(pam_sm_setcred)
public func setCredentials(_ handle: OpaquePointer?, _ flags: Int32, _ count: Int32, _ words: Arguments) -> Int32 {
    guard let call = Call(handle, flags, count, words) else { return PAM_IGNORE }
    call.transaction.collectTickets()
    // A screen locker refreshes credentials, and opens no session that could fail.
    let isFinal = flags & Int32(PAM_REFRESH_CRED | PAM_REINITIALIZE_CRED) != 0
    if flags & Int32(PAM_DELETE_CRED) != 0 {
        call.transaction.forgetUnlock()
    } else if call.options.isLogin {
        LoginLine(call: call).loginConfirmed(isFinal: isFinal)
    } else {
        FollowLine(call: call).loginConfirmed(isFinal: isFinal)
    }
    // libpam retraces the path that authentication took, so the line that ended it must succeed here too. Where there
    // was no authentication, as with an SSH key, success would instead cut off the modules below a `sufficient` line.
    return call.options.isLogin && call.transaction.has(.vouched) ? PAM_SUCCESS : PAM_IGNORE
}

/// Opens the session. Success here authenticates nobody, so it is safe to return.
@c(pam_sm_open_session)
public func openSession(_ handle: OpaquePointer?, _ flags: Int32, _ count: Int32, _ words: Arguments) -> Int32 {
    guard let call = Call(handle, flags, count, words) else { return PAM_IGNORE }
    call.transaction.collectTickets()
    return SessionLine(call: call).open()
}

/// Locks the vault if no other session holds it open.
@c(pam_sm_close_session)
public func closeSession(_ handle: OpaquePointer?, _ flags: Int32, _ count: Int32, _ words: Arguments) -> Int32 {
    guard let call = Call(handle, flags, count, words) else { return PAM_IGNORE }
    return SessionLine(call: call).close()
}

/// Called twice: before the account's password changes, and as it does. It never fails the change.
@c(pam_sm_chauthtok)
public func changePassword(_ handle: OpaquePointer?, _ flags: Int32, _ count: Int32, _ words: Arguments) -> Int32 {
    guard let call = Call(handle, flags, count, words) else { return PAM_IGNORE }
    if flags & PAM_UPDATE_AUTHTOK != 0 { return PasswordLine(call: call).changeVaultPassword() }
    PasswordLine(call: call).prepare()
    return PAM_IGNORE
}

/// Checks that the account is valid. Only a managed vault can deny one.
@c(pam_sm_acct_mgmt)
public func checkAccount(_ handle: OpaquePointer?, _ flags: Int32, _ count: Int32, _ words: Arguments) -> Int32 {
    guard let call = Call(handle, flags, count, words) else { return PAM_IGNORE }
    return AccountLine(call: call).check()
}
