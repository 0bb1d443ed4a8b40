"""Services of the local machine: child processes, Python environments, and the recognition of secrets."""
