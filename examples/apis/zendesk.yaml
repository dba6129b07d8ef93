# Zendesk: tickets, by the incremental export. Its last cursor starts the next run.
connections:
  zendesk:
    type: rest
    url: https://example.zendesk.com/api/v2
    auth: {basic: {user: "${env.ZENDESK_EMAIL}/token", password: "${env.ZENDESK_TOKEN}"}}
    rate: 10/min
    burst: 10

collections:
  tickets:
    source: zendesk
    request:
      path: /incremental/tickets/cursor
      query: {start_time: "${resume.start}", cursor: "${page}"}
    records: body.tickets
    page: {first: "${resume}", next: body.after_cursor, done: body.end_of_stream}
    resume: {value: body.after_cursor, start: 0}
    key: [id]
    schedule: 5m
    into: {deleted: {status: deleted}}
