"""A ModelViewSet of Django REST framework: given a database file, a port and a token, it serves."""
import sys
import wsgiref.simple_server

import django
from django.conf import settings
from django.core.wsgi import get_wsgi_application

database, port, token = sys.argv[1:]
settings.configure(
    SECRET_KEY="test", ALLOWED_HOSTS=["127.0.0.1"], ROOT_URLCONF=__name__,
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": database}},
    INSTALLED_APPS=["django.contrib.contenttypes", "django.contrib.auth", "rest_framework", "rest_framework.authtoken"],
    REST_FRAMEWORK={"DEFAULT_AUTHENTICATION_CLASSES": ["rest_framework.authentication.TokenAuthentication"],
                    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
                    "DEFAULT_PAGINATION_CLASS": "rest_framework.pagination.PageNumberPagination", "PAGE_SIZE": 5})
django.setup()


def build_routes():
    """Django allows these imports only once it is set up."""
    from django.contrib.auth.models import User
    from django.db import connection, models
    from django.http import JsonResponse
    from django.urls import path
    from rest_framework import routers, serializers, viewsets
    from rest_framework.authtoken.models import Token

    class Task(models.Model):
        ticket = models.IntegerField()  # not unique, so that nothing but the client prevents a twin
        title = models.CharField(max_length=20)
        body = models.TextField()

        class Meta:
            app_label, db_table = "tasks", "task"

    class Serializer(serializers.ModelSerializer):
        class Meta:
            model, fields = Task, "__all__"

    class Tasks(viewsets.ModelViewSet):
        """It has no filter backend, and so ignores ?ticket=, as many a real view would."""
        queryset, serializer_class = Task.objects.order_by("id"), Serializer

    with connection.schema_editor() as editor:
        editor.create_model(Task)
    Token.objects.create(key=token, user=User.objects.create(username="sync"))
    router = routers.SimpleRouter()
    router.register("tasks", Tasks)
    return [*router.urls, path("health", lambda request: JsonResponse({}))]


application = get_wsgi_application()
django.core.management.call_command("migrate", verbosity=0)
urlpatterns = build_routes()
wsgiref.simple_server.make_server("127.0.0.1", int(port), application).serve_forever()
