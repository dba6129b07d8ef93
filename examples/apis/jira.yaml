# Jira Cloud: issues. Its queries take whole minutes, in the account's time zone.
connections:
  jira:
    type: rest
    url: https://example.atlassian.net/rest/api/3
    auth: {basic: {user: "${env.JIRA_EMAIL}", password: "${env.JIRA_TOKEN}"}}

collections:
  issues:
    source: jira
    request:
      path: /search/jql
      query:
        jql: updated >= "${window.from}" AND updated < "${window.to}" ORDER BY updated ASC
        fields: summary,status,updated
        maxResults: 100
        nextPageToken: ${page}
    records: body.issues
    page: {next: body.nextPageToken, done: body.isLast}
    add: {updated: record.fields.updated}
    key: [id]
    watermark: updated
    window:
      start: 2020-01-01
      step: 365d
      format: "%Y-%m-%d %H:%M"
      zone: America/New_York            # that of the account whose token this is
      lookback: 30m                     # search is eventually consistent
    schedule: 5m
    full_schedule: "0 3 * * *"
    into: {missing: delete}
