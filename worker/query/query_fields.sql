-- name: exact_cast
-- Casts {{text}} to {{type}}, and fails where the type's modifier would round or cut it. {{base}} is the type without
-- its modifier. This runs at a source, which has no function of ours to raise an error with, so a cast that cannot
-- succeed carries the message.
(CASE WHEN {{text}}::{{type}} <> {{text}}::{{base}}
      THEN ('its declared type cannot hold ' || {{text}})::integer::text ELSE {{text}} END)::{{type}}
