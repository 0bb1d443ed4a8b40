"""The wire formats of model APIs: how a request is written, and how a reply and its usage are read.

Start reading at protocol.py. chat.py, responses.py and messages.py each implement it.
"""
