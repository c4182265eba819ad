@_exported import MortiseImporting
@_exported import MortiseLogin
@_exported import MortiseManaged
@_exported import MortisePasswords
