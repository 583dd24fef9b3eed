"""A Celery worker with one task, and Celery's default queue: tasks.py <broker URL>"""

import sys

from celery import Celery

app = Celery("tasks", broker=sys.argv[1])


@app.task(name="tasks.add")
def add(x, y):
    return x + y


app.worker_main(["--quiet", "worker", "--loglevel=INFO", "--pool=solo", "--without-mingle", "--without-gossip"])
