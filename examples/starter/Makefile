# Builds each NAME.c here into NAME.so, against the installed header if there is one, or else the copy beside it.
CFLAGS ?= -O2 -Wall

all: $(patsubst %.c,%.so,$(wildcard *.c))

%.so: %.c
	$(CC) $(CFLAGS) -shared -fPIC $(shell pkg-config --cflags tidemark 2>/dev/null || echo -I.) $< $(LDLIBS) -o $@
