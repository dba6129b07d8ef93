-- name: list_types
-- [{place of a column, from 1; the oid of a type that it has had; that type's name}]. Only a built-in type has the same
-- oid in the source and in the target.
SELECT coalesce(json_agg(json_build_object('place', place, 'id', id::text, 'name', format_type(id, -1))), '[]')
FROM (SELECT DISTINCT place, id
      FROM (SELECT DISTINCT _tidemark_types FROM {{list}}) forms,
           unnest(_tidemark_types) WITH ORDINALITY AS types (id, place)) places
WHERE id < 10000 AND id IN (SELECT oid FROM pg_type)

-- name: respell_values
UPDATE {{list}} SET {{field}} = {{field}}::{{old_type}}::{{by_way_of}}::text, _tidemark_types[{{place}}] = NULL
WHERE _tidemark_types[{{place}}] = {{id}}
