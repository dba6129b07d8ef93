-- The files outbox.sql and two_way.sql in worker/load/write_back describe these columns.
ALTER TABLE tidemark_load.outbox
    ADD earlier_records text[],
    ADD loaded_record   text;
ALTER TABLE tidemark_load.heard ADD own_values jsonb;

-- Whether each row that the collection has loaded has a remote image; see worker/load/write_back/two_way_ids.h.
ALTER TABLE tidemark_load.writer ADD has_images boolean;
