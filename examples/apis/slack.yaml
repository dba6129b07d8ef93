# Slack: channels, and the messages of each.
connections:
  slack:
    type: rest
    url: https://slack.com/api
    auth: {bearer: "${env.SLACK_TOKEN}"}
    rate: 50/min
    responses:                          # an error comes as a 200
      - {match: {body.error: [not_in_channel, channel_not_found]}, do: skip}
      - {match: {body.error: [invalid_auth, token_revoked]}, do: reauth}
      - {match: {body.error: [internal_error, service_unavailable]}, do: retry}
      - {match: {body.ok: false}, do: fail}

collections:
  channels:
    source: slack
    request: {path: /conversations.list, query: {limit: 100, cursor: "${page}"}}
    records: body.channels
    page: {next: body.response_metadata.next_cursor}
    key: [id]
    schedule: 5m

  messages:
    source: slack
    for_each: channels
    request:
      path: /conversations.history
      query: {channel: "${parent.id}", oldest: "${window.from}", latest: "${window.to}", limit: 100, cursor: "${page}"}
    records: body.messages
    page: {next: body.response_metadata.next_cursor, more: body.has_more}
    add: {channel: parent.id}
    key: [channel, ts]
    watermark: ts
    window: {format: epoch_seconds}
    schedule: 5m
    full_schedule: "0 3 * * *"          # an edit leaves ts as it was, so only a complete read finds it
    into: {missing: delete}
