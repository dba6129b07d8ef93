# Shopify: orders, by GraphQL.
connections:
  shopify:
    type: rest
    url: https://example.myshopify.com/admin/api/2025-01/graphql.json
    auth: {header: {X-Shopify-Access-Token: "${env.SHOPIFY_TOKEN}"}}
    concurrency: 2
    responses:
      - {match: {"body.errors[0].extensions.code": THROTTLED}, do: throttle}

collections:
  orders:
    source: shopify
    request:
      graphql:
        query: |
          query ($after: String, $search: String) {
            orders(first: 100, after: $after, query: $search, sortKey: UPDATED_AT) {
              nodes { id name updatedAt totalPriceSet { shopMoney { amount currencyCode } } }
              pageInfo { hasNextPage endCursor }
            }
          }
        variables:
          after: ${page}
          search: updated_at:>='${window.from}' updated_at:<'${window.to}'
    records: body.data.orders.nodes
    page: {next: body.data.orders.pageInfo.endCursor, more: body.data.orders.pageInfo.hasNextPage}
    key: [id]
    watermark: updatedAt
    window: {start: 2020-01-01, step: 365d}
    schedule: 5m
    full_schedule: "0 3 * * *"
    into: {missing: delete}
