-- Which of the sources' types an enum or a domain that Tidemark has made stands for. See functions/types.sql.
CREATE TABLE tidemark_load.made_type (
    type      regtype PRIMARY KEY,
    name      name    NOT NULL, -- at the source, with no schema
    is_shared boolean NOT NULL, -- it was made for tables with several writers, and takes the labels of them all
    origins   jsonb   NOT NULL  -- {a source and its type's name: {a label's id there: the label}}
);

-- What a collection has carried over from its source's table. See worker/load/table/table_record.h.
ALTER TABLE tidemark_load.writer
    ADD not_null       jsonb,
    ADD lacks_not_null boolean,
    ADD comments       jsonb,
    ADD indexes        jsonb,
    ADD lacks_indexes  boolean,
    ADD told           jsonb;
