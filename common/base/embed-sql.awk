# Turns SQL into C string constants, at build time.
#
#   awk -f embed-sql.awk FILE             each "-- name: foo" section becomes SQL_FOO[]
#   awk -v whole=1 -f embed-sql.awk FILE… each file becomes an initializer {"name", "text"},

function close_entry() {
    if (open)
        print (whole ? "}," : ";")
    open = 1
}

whole && FNR == 1 {
    close_entry()
    name = FILENAME
    sub(/^migrations\//, "", name)
    printf "{\"%s\",\n", name
}

!whole && /^-- name: / {
    close_entry()
    printf "static const char SQL_%s[] =\n", toupper($3)
    next
}

!whole && (!open || /^ *--/ || /^$/) { next }

{
    gsub(/[\\"?]/, "\\\\&")
    printf "\"%s\\n\"\n", $0
}

END { close_entry() }
