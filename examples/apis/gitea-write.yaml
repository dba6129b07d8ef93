# Gitea: an issue for each row of the table `tickets`, which is edited and deleted with its row.
connections:
  gitea:
    type: rest
    url: https://gitea.example.com/api/v1/repos/owner/tracker
    auth: {header: {Authorization: "token ${env.GITEA_TOKEN}"}}

collections:
  push_tickets:
    source: local
    table: tickets                      # id, title, body
    target: gitea
    schedule: 1m
    into:
      create: {path: /issues, add: {ref: "ticket-${row.id}"}}
      remote_id: body.number
      request: {method: PATCH, path: "/issues/${remote_id}"}
      remove: {path: "/issues/${remote_id}"}
      missing: delete
      # Gitea ignores idempotency keys, and its search lags behind. So an issue whose create had no answer is sought in
      # the list of all issues, by the `ref` that it was given.
      lookup:
        when: in_doubt
        path: /issues
        query: {state: all, type: issues, limit: 50}
        match: {ref: "ticket-${row.id}"}
