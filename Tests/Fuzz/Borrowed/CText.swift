// The other files here are links to parsers in the PAM module and the agent, neither of which can be imported.

/// Stands in for the module's own, which needs libpam. These parsers only make literals of it.
typealias CText = StaticString
