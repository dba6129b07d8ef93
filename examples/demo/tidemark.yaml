# What `make demo` syncs. Everything lands in the schema public of Tidemark's database.

connections:
  iso:
    type: rest
    url: "${env.ISO_URL}"
    auth: {bearer: "${env.ISO_TOKEN}"}

collections:
  ieee:
    source: local                 # Tidemark's own database, which needs no connection
    tables: ["ieee.*"]            # all of them, from one snapshot and in one transaction
    watermark: xmin
    batch_rows: 5000

  languages:
    source: iso
    request:
      path: /languages
      query: {since: "${window.from}", until: "${window.to}", after: "${page}"}
    records: body.items
    page: {next: body.next}
    key: [alpha_3]
    watermark: updated_at
    window: {start: "2024-01-01T00:00:00Z", step: 90d}   # each window is a batch
