# Django REST framework: an object of a ModelViewSet for each row of the table `tickets`. Django numbers the objects
# itself, and keeps our key in a field `ticket`, by which the view can filter.
connections:
  django:
    type: rest
    url: https://django.example.com
    auth: {header: {Authorization: "Token ${env.DJANGO_TOKEN}"}}

collections:
  push_tickets:
    source: local
    table: tickets                      # id, title, body
    target: django
    schedule: 1m
    into:
      projection: {ticket: id, title: title, body: body}
      key: [ticket]
      create: {path: /tasks/}
      remote_id: body.id
      request: {method: PUT, path: "/tasks/${remote_id}/"}
      remove: {path: "/tasks/${remote_id}/"}
      lookup: {path: /tasks/, query: {ticket: "${row.ticket}"}, records: body.results}
      missing: delete
