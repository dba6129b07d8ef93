-- name: conditions_may_change
-- Whether any of the conditions in $1 reads a table or the clock, or calls a function that has no immutable form.
-- A word in a string or a comment counts too, which only costs complete reads.
SELECT EXISTS (
    SELECT FROM jsonb_array_elements_text($1) condition
    WHERE condition ~* '\m(select|table|current_\w+|localtime(stamp)?)\M|\mage\s*\(|''(now|today|tomorrow|yesterday)'''
       OR EXISTS (SELECT FROM regexp_matches(condition, '(\w+)"?\s*\(', 'g') called
                  WHERE (SELECT bool_and(provolatile <> 'i') FROM pg_proc
                         WHERE proname IN (called[1]::name, lower(called[1])::name)
                           -- These are stable only because they follow settings, which our sessions pin.
                           AND proname !~ '^(concat(_ws)?|format|to_(char|date|number|jsonb?))$')))
