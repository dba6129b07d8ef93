# CouchDB: a document for each row of the tables `tickets` and `notes`. CouchDB changes a document only if it is shown
# the current revision.
connections:
  couchdb:
    type: rest
    url: https://couchdb.example.com
    auth: {basic: {user: "${env.COUCHDB_USER}", password: "${env.COUCHDB_PASSWORD}"}}

collections:
  push_tickets:                         # one at a time; the revision is also the ETag, and goes back as If-Match
    source: local
    table: tickets                      # id, title, body
    target: couchdb
    schedule: 1m
    into:
      request: {method: PUT, path: "/tickets/${row.id}"}
      remove: {path: "/tickets/${row.id}"}
      remote_version: header.etag
      missing: delete

  push_notes:                           # many at a time
    source: local
    table: notes                        # id, title, body
    target: couchdb
    schedule: 1m
    into:
      request: {path: /notes/_bulk_docs, add: {_id: "note-${row.id}", _rev: "${remote_version}"}}
      wrap: body.docs
      batch_rows: 200
      remove: {path: "/notes/note-${row.id}", query: {rev: "${remote_version}"}}
      remote_version: body.rev
      lookup: {path: "/notes/note-${row.id}", when: in_doubt}
      on_conflict: overwrite            # the table wins over edits that were made in CouchDB
      missing: delete
