@_exported import MortiseEngine
