"""The HTTP server that a framework takes for its model server and its evaluator.

Start reading at server.py, which hands each request to the run's session in session.py.
"""
