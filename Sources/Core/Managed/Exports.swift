@_exported import MortiseStore
