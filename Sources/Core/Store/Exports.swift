@_exported import MortiseProtocol
