import CPAM

/// The process in which `pam_start` loaded the module. Written once, by the loader, before any other code here runs.
nonisolated(unsafe) private var loadingProcess: pid_t = 0

/// Nothing refers to this by name: the dynamic loader calls every function in `.init_array`.
@section(".init_array") @used
private let atLoad: @convention(c) () -> Void = { loadingProcess = getpid() }

/// Whether the host has forked since it began the login, as sshd does to ask its keyboard-interactive questions.
var isInChildProcess: Bool { getpid() != loadingProcess }
