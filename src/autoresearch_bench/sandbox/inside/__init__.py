"""What runs in the sandbox's own processes: host -> supervisor -> fork server -> one fork per job.

The host is the process that holds the `Sandbox`. Start with jobs.py, which says what a fork can be asked to
do. For a framework, the supervisor forks framework_monitor.py in place of a fork server.

Every module loaded here makes every fork slower, so imports are kept few.
"""
