# Any image of Debian 12 will do as the base. The build context is the repository's root.
ARG BASE=debian:12-slim

FROM $BASE AS runtime
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update -qq \
 && apt-get install -y -qq --no-install-recommends ca-certificates curl tzdata postgresql-client-15 \
        libpq5 libzmq5 libcurl4 libjansson4 libglib2.0-0 libyajl2 libyaml-0-2 libsodium23 libmicrohttpd12 libssl3 \
        libarchive13 zlib1g libexpat1 libicu72 libxxhash0 libodbc2 libodbcinst2 odbc-mariadb \
 && rm -rf /var/lib/apt/lists/*

FROM runtime AS postgres
ARG DEBIAN_FRONTEND=noninteractive
# The user's id is fixed, so that a volume outlasts any rebuild of the image.
RUN useradd --uid 10002 --user-group --home-dir /var/lib/postgresql postgres \
 && mkdir -p /etc/postgresql-common \
 && echo 'create_main_cluster = false' >/etc/postgresql-common/createcluster.conf \
 && apt-get update -qq \
 && apt-get install -y -qq --no-install-recommends postgresql-15 \
 && rm -rf /var/lib/apt/lists/*
COPY cli/local/database.sql deploy/postgres /opt/tidemark/
ENV PATH=/usr/lib/postgresql/15/bin:$PATH PGDATA=/var/lib/postgresql/data PGHOST=/tmp
USER postgres
STOPSIGNAL SIGINT
ENTRYPOINT ["/opt/tidemark/postgres"]

FROM runtime AS build
WORKDIR /source
COPY .ci/install .ci/
RUN .ci/install compile
COPY deploy/library deploy/carquet.txt deploy/librdkafka.txt deploy/
RUN deploy/library carquet build/lib/tidemark && deploy/library librdkafka build/lib/tidemark
COPY . .
RUN make -s -j"$(nproc)"

FROM runtime AS tidemark
RUN useradd --uid 10001 --user-group tidemark
COPY --from=build /source/build/tidemark /usr/local/bin/
COPY --from=build /source/build/lib/tidemark /usr/local/lib/tidemark
ENV TIDEMARK_HOME=/tmp/tidemark
USER tidemark
ENTRYPOINT ["tidemark"]
