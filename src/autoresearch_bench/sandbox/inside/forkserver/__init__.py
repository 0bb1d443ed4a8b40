"""A warm, confined interpreter that forks once for each job. Start with server.py, and then job.py."""
