@_exported import MortiseSystem
