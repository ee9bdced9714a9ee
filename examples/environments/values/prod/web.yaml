logLevel: warning
