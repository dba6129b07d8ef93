"""A real Django REST framework server: given a database file and a token, it prints its port and serves."""
import socketserver
import sys
import wsgiref.simple_server

import django
from django.conf import settings
from django.core.wsgi import get_wsgi_application

database, token = sys.argv[1:]
settings.configure(
    SECRET_KEY="test", ALLOWED_HOSTS=["127.0.0.1"], ROOT_URLCONF=__name__, USE_TZ=True, TIME_ZONE="America/Chicago",
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": database}},
    INSTALLED_APPS=["django.contrib.contenttypes", "django.contrib.auth", "rest_framework", "rest_framework.authtoken"],
    REST_FRAMEWORK={"DEFAULT_AUTHENTICATION_CLASSES": ["rest_framework.authentication.TokenAuthentication"],
                    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"]})
django.setup()


def build_routes():
    """Django allows these imports only once it is set up."""
    from django.contrib.auth.models import User
    from django.core.management import call_command
    from django.db import connection, models
    from rest_framework import pagination, routers, serializers, viewsets
    from rest_framework.authtoken.models import Token

    class Ticket(models.Model):
        id = models.BigAutoField(primary_key=True)
        title = models.TextField()
        cost = models.DecimalField(max_digits=9, decimal_places=2, null=True)
        labels = models.JSONField(default=list)
        updated_at = models.DateTimeField()

        class Meta:
            app_label = "tracker"

    class TicketSerializer(serializers.ModelSerializer):
        class Meta:
            model = Ticket
            fields = "__all__"

    class Pages(pagination.CursorPagination):
        page_size = 4
        ordering = "id"

    class Tickets(viewsets.ModelViewSet):
        serializer_class = TicketSerializer
        pagination_class = Pages

        def get_queryset(self):
            limits = {"updated_at__gt": "since", "updated_at__lt": "until"}
            given = self.request.query_params
            return Ticket.objects.filter(**{test: given[name] for test, name in limits.items() if name in given})

    call_command("migrate", verbosity=0)
    with connection.schema_editor() as editor:
        editor.create_model(Ticket)
    Token.objects.create(user=User.objects.create(username="sync"), key=token)
    router = routers.SimpleRouter()
    router.register("api/tickets", Tickets, "ticket")
    return router.urls


class Server(socketserver.ThreadingMixIn, wsgiref.simple_server.WSGIServer):
    pass


urlpatterns = build_routes()
server = wsgiref.simple_server.make_server("127.0.0.1", 0, get_wsgi_application(), Server)
print(server.server_port, flush=True)
server.serve_forever()
