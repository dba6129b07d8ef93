"""A GraphQL server with mutations, made with Strawberry: given a port, it serves tasks that it keeps in memory."""
import itertools
import sys

import strawberry
import strawberry.asgi
import uvicorn

tasks, numbers = {}, itertools.count(101)


@strawberry.type
class Task:
    id: strawberry.ID
    ticket: int
    title: str
    body: str


@strawberry.input
class TaskInput:
    ticket: int
    title: str
    body: str


@strawberry.type
class Payload:
    task: Task | None
    user_errors: list[str]


def store(id, task):
    if not task.title:
        return Payload(task=None, user_errors=["a task needs a title"])
    tasks[id] = Task(id=id, **vars(task))
    return Payload(task=tasks[id], user_errors=[])


@strawberry.type
class Query:
    @strawberry.field
    def tasks(self, ticket: int | None = None) -> list[Task]:
        return [task for task in tasks.values() if ticket in (None, task.ticket)]


@strawberry.type
class Mutation:
    @strawberry.mutation
    def create_task(self, task: TaskInput) -> Payload:
        return store(str(next(numbers)), task)

    @strawberry.mutation
    def update_task(self, id: strawberry.ID, task: TaskInput) -> Payload:
        return store(tasks[id].id, task)

    @strawberry.mutation
    def delete_task(self, id: strawberry.ID) -> strawberry.ID:
        return tasks.pop(id).id


application = strawberry.asgi.GraphQL(strawberry.Schema(Query, Mutation))
uvicorn.run(application, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
