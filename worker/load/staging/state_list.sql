-- name: create_state_list
CREATE UNLOGGED TABLE {{list}} (
    {{columns}}, _tidemark_row bigint, _tidemark_kind "char", _tidemark_gaps text, _tidemark_transaction bigint,
    _tidemark_committed bigint, _tidemark_types oid[], _tidemark_has_defaults boolean)
