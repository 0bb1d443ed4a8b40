"""The records, errors and protocols that all packages share."""
