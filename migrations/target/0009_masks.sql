-- What the setting `mask` has done to each table; see worker/load/alter/remask.h.
ALTER TABLE tidemark_load.writer
    ADD masks       jsonb, -- {entry: a fingerprint of its method and key}
    ADD found_masks jsonb; -- the entries that have ever met their field in a JSON record
