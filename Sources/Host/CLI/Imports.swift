// Prompts, secret files and tables are shared with `mortise-authority`, and serve nearly every file here.
@_exported import MortiseTerminal
