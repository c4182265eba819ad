/// The kit's checks, each with what it shows when it passes, and how to mend a factor that fails it.
enum Check: String, CaseIterable {
    case describe
    case enroll
    case lines = "well-formed lines"
    case length = "secret length"
    case privacy = "private secret"
    case stability = "stable secret"
    case newState = "new state"
    case presence
    case unknownLines = "unknown lines"
    case probe = "quiet probe"
    case cancel
    case termination
    case wrongSecret = "wrong secret"
    case damagedState = "damaged state"
    case forget
    case uniqueness = "unique secret"
    case existing = "one enrolment per device"
    case hang = "no hang"

    var success: String {
        switch self {
        case .describe: "It describes itself."
        case .enroll: "It enrols."
        case .lines: "Its text and base64 are as the protocol has them."
        case .length: "Its secret is long enough."
        case .privacy: "No secret shows in its state, messages or standard error."
        case .stability: "Each derive gives the enrolled secret."
        case .newState: "It accepts its old state until it is handed the new one, and then the new one."
        case .presence: "It needs no person, and asks nothing."
        case .termination: "It ends when it is stopped while it waits, and works afterwards."
        case .existing: "It will not enrol a device that is enrolled already."
        case .unknownLines: "It passes over lines that it does not know."
        case .probe: "It probes without troubling the person."
        case .cancel: "It stops when a prompt is cancelled."
        case .wrongSecret: "A wrong answer does not give the secret."
        case .damagedState: "It ends cleanly on a damaged state."
        case .forget: "It forgets an enrolment."
        case .uniqueness: "A second enrolment has another secret."
        case .hang: "Every operation ended in time."
        }
    }

    var mend: String {
        switch self {
        case .lines: "Send each value, text too, as one word of base64 that is not wrapped: `base64 -w0`."
        case .describe:
            "Read lines up to `go`. Then print `protocol 1`, `title <base64>`, `strength strong` or `guessable`, and `done`."
        case .enroll: "Check its options and its device. It must print `secret <base64>`, `state <base64>` and `done`."
        case .length:
            "Give at least 32 random bytes, or declare `strength guessable` and let the vault stretch and throttle it."
        case .privacy:
            "Print no secret, since that goes to the log. Keep in the state only what finds it again: a path, an ID, a salt."
        case .stability: "Make randomness only in `enroll`, and keep what `derive` needs of it in the state."
        case .newState:
            "Let the device forget an old state only when `derive` is handed its successor: the vault may not have stored that. "
                + "Send `new-secret` only with `new-state`, and only from a strong factor."
        case .presence: "Leave out `presence none`, or take what it asks for from an option of `enroll`."
        case .termination:
            "Change nothing that the stored state depends on before `done`. On SIGTERM, withdraw the request and exit."
        case .existing: "Compare the device with each `existing` state, and end with `fail error` if it is one of them."
        case .unknownLines:
            "Skip any line whose first word is new to you, however many words it has. Later hosts will send more."
        case .probe:
            "Answer `done` or `fail absent` from what can be seen without the person. Prompts and messages belong in `derive`."
        case .cancel: "When the host answers a prompt with `cancel`, end at once with `fail cancelled`."
        case .wrongSecret:
            "Make the answer a part of the secret, or have the device refuse it and end with `fail rejected`."
        case .damagedState: "Check the state before using it, and end with `fail error` if it is not yours."
        case .forget: "End `forget` with `done`, even if there is nothing to do."
        case .uniqueness: "Mix a random salt into each enrolment's secret, and keep the salt in the state."
        case .hang:
            "Stop reading at `go`, flush after each line, and put a time-out on every wait. `describe`, `probe` and `forget` have 2 seconds. "
                + "Before `enroll` or `derive` waits for a person, have it `say` so."
        }
    }
}
