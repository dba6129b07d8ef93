-- Removes the secrets that version 1 stored in clear. Settings are sealed, so a migration cannot know the secrets
-- themselves, and removes whatever may hold one.

-- The batches of a for_each, and their results, had the values of its items. They go, as those of older runs do.
DO $$
DECLARE
    runs bigint[] := ARRAY(
        SELECT id FROM tidemark.run r
        WHERE (SELECT true FROM tidemark.batch
               WHERE run_id = r.id AND spec ? 'item' AND strpos((spec->'parent')::text, '\"') > 0
               ORDER BY batch LIMIT 1));
BEGIN
    IF runs = '{}' THEN
        RETURN;
    END IF;

    -- A coordinator that is driving one of these runs loses its token, and so cannot take "no batches" for "all read".
    -- Whoever settles the run next finds that its base is not the checkpoint, and plans it again, unless it has landed.
    UPDATE tidemark.lease SET token = token + 1 WHERE run_id = ANY (runs);
    UPDATE tidemark.run SET base = '{"must_plan_again": true}' WHERE id = ANY (runs) AND plan IS NOT NULL;

    -- There may be a million batches, and the foreign key would look for the result of each.
    LOCK TABLE tidemark.batch, tidemark.read_batch_result;
    ALTER TABLE tidemark.read_batch_result DROP CONSTRAINT read_batch_result_run_id_batch_fkey;
    DELETE FROM tidemark.read_batch_result WHERE run_id = ANY (runs);
    DELETE FROM tidemark.batch WHERE run_id = ANY (runs);
    ALTER TABLE tidemark.read_batch_result ADD FOREIGN KEY (run_id, batch) REFERENCES tidemark.batch ON DELETE CASCADE;
END $$;

-- Errors and notices quoted the address of a request, with any token in it. An address keeps only its host if the rest
-- has a run of characters that is long enough to be one. The pattern matches no quote or backslash, so it is safe to
-- use on the text of JSON.
DO $$
DECLARE
    address text := '(https?://[^/?\s"\\]+)[/?][^\s"\\]*[[:alnum:]_%-]{16}([^\s"\\]*[^\s"\\:])?';
    host text := '\1/***';
BEGIN
    UPDATE tidemark.run
    SET error = regexp_replace(error, address, host, 'g'),
        notices = ARRAY(SELECT regexp_replace(notice, address, host, 'g') FROM unnest(notices) notice)
    WHERE error ~ address OR notices::text ~ address;

    UPDATE tidemark.batch
    SET error = regexp_replace(error, address, host, 'g'),
        earlier = ARRAY(SELECT regexp_replace(attempt::text, address, host, 'g')::jsonb FROM unnest(earlier) attempt)
    WHERE error ~ address OR earlier::text ~ address;

    UPDATE tidemark.read_batch_result
    SET accumulator = jsonb_set(accumulator, '{notices}', regexp_replace(accumulator->>'notices', address, host, 'g')::jsonb)
    WHERE accumulator->>'notices' ~ address;

    UPDATE tidemark.alert SET detail = regexp_replace(detail::text, address, host, 'g')::jsonb WHERE detail::text ~ address;
END $$;
