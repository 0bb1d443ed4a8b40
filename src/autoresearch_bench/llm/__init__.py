"""Sends requests to model servers. Start reading at pool.py.

`pool` queues and retries requests, with `replicas`, `retries` and `health`. `client` makes one attempt, in
the wire format of `apis`. `preflight` checks a server before a sweep, and `embedded` runs a local one.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
