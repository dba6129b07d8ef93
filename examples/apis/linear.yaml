# Linear: issues, by GraphQL. A 200 that has errors beside its data fails the batch.
connections:
  linear:
    type: rest
    url: https://api.linear.app/graphql
    auth: {header: {Authorization: "${env.LINEAR_TOKEN}"}}
    responses:
      - match: {"body.errors[0].extensions.code": RATELIMITED}
        do: throttle
        until: header.x-ratelimit-requests-reset
      - {status: 200, match: {"body.errors[0]": {present: true}}, do: retry}

collections:
  issues:
    source: linear
    request:
      graphql:
        query: |
          query ($after: String, $filter: IssueFilter) {
            issues(first: 100, after: $after, filter: $filter, includeArchived: true) {
              nodes { id identifier title updatedAt state { name } }
              pageInfo { hasNextPage endCursor }
            }
          }
        variables:
          after: ${page}
          filter: {updatedAt: {gte: "${window.from}"}}
    records: body.data.issues.nodes
    page: {next: body.data.issues.pageInfo.endCursor, more: body.data.issues.pageInfo.hasNextPage}
    key: [id]
    watermark: updatedAt
    schedule: 5m
    full_schedule: "0 3 * * *"
    into: {missing: delete}
