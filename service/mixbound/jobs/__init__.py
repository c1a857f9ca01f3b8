"""Requests as jobs: `intake` and `admission` take them in, `store` keeps them in Redis, and `workers` run them.

A *computation* is one stored record, shared by every identical request of one caller. A *job* is one submission's hold
on it. A computation has one *task*, or one for each point of a sweep, and a *ticket* is the RQ job that sends a worker
to a task. Only the records are trusted: a lost ticket is issued again, and a spare one is thrown away.
"""
