"""The HTTP server that a framework takes for its model server and its evaluator.

Start reading at server.py, which hands each request to its run's session in session.py.
"""
