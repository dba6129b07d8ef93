# Turns text files into C string constants at build time, so that the program needs no files beside it.
#
#   awk -f embed-sql.awk FILE
#       Each section that begins with the line "-- name: foo" becomes the constant SQL_FOO. Blank lines, lines that
#       are only a comment, and everything before the first section are left out.
#
#   awk -v whole=1 -f embed-sql.awk FILE...
#       Each file becomes an initializer {"name", "text"}, with every line kept. The name is the file's path, without
#       a leading "migrations/".

# Ends the constant or the initializer that is being written, if there is one.
function end_entry() {
    if (in_entry)
        print (whole ? "}," : ";")
}

whole && FNR == 1 {
    end_entry()
    in_entry = 1
    name = FILENAME
    sub(/^migrations\//, "", name)
    printf "{\"%s\",\n", name
}

!whole && /^-- name: / {
    end_entry()
    in_entry = 1
    printf "static const char SQL_%s[] =\n", toupper($3)
    next
}

!whole && (!in_entry || /^ *--/ || /^$/) { next }

{
    # A question mark is escaped too, because two of them could begin a trigraph.
    gsub(/[\\"?]/, "\\\\&")
    printf "\"%s\\n\"\n", $0
}

END { end_entry() }
