"""The wire formats of model APIs: how a request is written, and how a reply and its usage are read."""
