-- In these, {{text}} is a value as text, and {{cast}} is the value after its cast. Each of the conditions is true if
-- the cast has changed what the value means.
--
-- The pattern \.\d{N}\d*[1-9] finds a fraction that needs more than N digits. PostgreSQL keeps six for a second, and
-- rounds the rest away on both sides of a comparison alike.

-- name: checked_cast
-- {{message_start}} ends with an opening quotation mark.
CASE WHEN {{is_changed}}
     THEN tidemark_load.refuse({{message_start}} || left({{text}}, 1000) || '" exactly')::{{type}}
     ELSE {{cast}} END

-- name: text_changes
{{cast}}::text <> {{text}}

-- name: padded_text_changes
-- To char(n), trailing spaces mean nothing.
{{cast}}::text <> rtrim({{text}})

-- name: number_changes
{{cast}}::text::numeric <> {{text}}::numeric

-- name: spelled_number_changes
-- A number in text that has a leading zero, such as a postal code, would lose it.
{{cast}}::text::numeric <> {{text}}::numeric OR {{text}} ~ '^\s*[-+]?0\d'

-- name: money_changes
{{text}} ~ '\.\d{2}\d*[1-9]'

-- name: date_or_timestamp_changes
-- The comparison finds a time of day or an offset that was dropped. The first pattern finds what PostgreSQL would guess
-- at: a date such as 03/04/05, whose order is not known, and words such as now, today and tomorrow.
{{cast}}::timestamptz <> {{text}}::timestamptz
OR {{text}} ~* '^\s*(\d\d?[-/.]\d|now|to|yesterday|epoch)'
OR {{text}} ~ '\.\d{6}\d*[1-9]'

-- name: time_changes
-- The comparison finds an offset that was dropped, and the first pattern a date that was.
{{cast}}::timetz <> {{text}}::timetz OR {{text}} ~ '\d{4}-\d\d-' OR {{text}} ~ '\.\d{6}\d*[1-9]'

-- name: interval_changes
{{cast}}::text <> {{text}}::{{to_base_type}}::text OR {{text}} ~ '\.\d{6}\d*[1-9]'

-- name: modifier_changes
-- Compares the cast with one to the same type without its modifier, such as the length of an array's varchar(3).
{{cast}}::text <> {{text}}::{{to_base_type}}::text

-- name: round_trip_changes
-- Casts the value back to the type that it came from.
{{cast}}::text::{{from_type}}::text <> {{text}}
