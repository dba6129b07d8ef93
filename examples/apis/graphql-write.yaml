# A GraphQL server, such as one made with Strawberry: a task for each row of the table `tickets`, by mutations.
connections:
  planner:
    type: rest
    url: https://planner.example.com/graphql

collections:
  push_tickets:
    source: local
    table: tickets                      # id, title, body
    target: planner
    schedule: 1m
    into:
      projection: {ticket: id, title: title, body: body}
      key: [ticket]
      create:
        graphql:
          query: "mutation ($task: TaskInput!) { createTask(task: $task) { task { id } userErrors } }"
          variables: {task: "${row}"}
      remote_id: body.data.createTask.task.id
      request:
        graphql:
          query: |
            mutation ($id: ID!, $task: TaskInput!) { updateTask(id: $id, task: $task) { task { id } userErrors } }
          variables: {id: "${remote_id}", task: "${row}"}
      remove:
        graphql:
          query: "mutation ($id: ID!) { deleteTask(id: $id) }"
          variables: {id: "${remote_id}"}
      lookup:
        graphql:
          query: "query ($ticket: Int!) { tasks(ticket: $ticket) { id ticket title body } }"
          variables: {ticket: "${row.ticket}"}
        records: body.data.tasks
      missing: delete
