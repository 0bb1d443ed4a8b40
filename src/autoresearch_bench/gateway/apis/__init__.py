"""The server's side of each model API: what the gateway accepts, and how it answers.

Start reading at protocol.py. chat.py, responses.py and messages.py each implement it.
"""
