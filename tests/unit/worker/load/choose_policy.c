/* The choice of a Policy, from tables of cases. Each case is a few enums, from which the structs are made by hand. */
#include "worker/load/transform/choose_policy.h"

#include "tests/unit/unit.h"

typedef enum {
    SOURCE_TABLE,           /* a table that is read whole on every run */
    SOURCE_TABLE_WATERMARK, /* a table that is read incrementally */
    SOURCE_API,             /* any other source that is read whole on every run */
    SOURCE_API_WATERMARK,   /* one that is read by a watermark */
    SOURCE_FEED,            /* one with a position of its own, after which all is new */
    SOURCE_REPEATING_FEED,  /* one whose reads may overlap */
    SOURCE_FILES,
} SourceKind;

typedef enum {
    RUN_COMPLETE,
    RUN_INCREMENTAL,
    RUN_RESTARTED,    /* it has a checkpoint, which its plan ignores */
    RUN_AFTER_EXPIRY, /* it is complete, because the source has forgotten its position */
    RUN_PARTIAL,      /* it set out to be complete, and left rows out */
    RUN_CUT_SHORT,    /* it set out to be complete, and the next run goes on */
    RUN_OF_RANGE,
    RUN_OF_REPLAY,
} RunKind;

typedef enum {
    PAST_OWN,           /* the collection made the table, and it is a mirror */
    PAST_NONE,          /* the table does not exist */
    PAST_OWN_UNPROVEN,  /* the collection made the table, which may be an archive by now */
    PAST_OWN_OLD,       /* the collection made the table before there were mirrors */
    PAST_OWN_DAMAGED,   /* the collection made the table, which has lost rows */
    PAST_USERS_EMPTY,   /* the user made the table, and it has no rows */
    PAST_USERS_FILLED,  /* the user made and filled the table, and the collection has never written it */
    PAST_USERS_WRITTEN, /* the user made and filled the table, and the collection has written it since */
    PAST_USERS_OLD,     /* the user made the table, and the collection wrote it before there were mirrors */
    PAST_COPIED,        /* the table has Tidemark's comment, but no record */
} Past;

/* What else holds in a case, as bits. */
enum {
    NO_KEY = 1 << 0,         /* the source has no key. Without this bit it has the key [id] */
    ROUTE_KEY = 1 << 1,      /* into.key */
    DELETED = 1 << 2,        /* into.deleted */
    OWN_TOMBSTONES = 1 << 3, /* the source marks its tombstones itself */
    SCOPE = 1 << 4,
    SHARED = 1 << 5, /* another collection of the same file names the table */
    ETAG = 1 << 6,
    RESUME = 1 << 7,
    PROJECTION = 1 << 8,   /* which passes `id` on unchanged */
    COMPUTED_KEY = 1 << 9, /* a projection that does not */
    TRANSFORMER = 1 << 10,
    TWO_WAY = 1 << 11,
    WRITES_BACK = 1 << 12,
    REMOVES_THERE = 1 << 13, /* the write-back asks for removals */
    OTHER_WRITER = 1 << 14,
    NAMESAKE = 1 << 15, /* another writer, which is a collection of the same name in another installation */
    NEW_SETTINGS = 1 << 16,
};

typedef struct {
    SourceKind source;
    RunKind run;
    Past past;
    WriteMode mode;
    MissingRows missing;
    unsigned flags;
    const char *expected; /* the policy as describe_policy() spells it, or the error */
} Case;

/* All that policy_choose() looks at. The structs point at one another, and borrow their JSON from `owned`. */
typedef struct {
    json_t *owned;
    TransformStage stage;
    TwoWayPartner partner;
    Route route;
    Collection collection;
    Stream stream;
    Plan plan;
    RunRange range;
    RunContext run;
    Accumulator merged;
    ReadOutcome outcome;
    TargetSession session;
    TableLoad load;
    Table table;
} World;

static void world_free(World *world)
{
    json_decref(world->owned);
    g_ptr_array_unref(world->route.stages);
    g_free(world);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(World, world_free)

/* Returns JSON that the world owns if `is_wanted`, and otherwise NULL. */
static json_t *json_if(World *world, bool is_wanted, const char *text)
{
    if (!is_wanted)
        return NULL;

    json_t *json = json_of(text);
    json_array_append_new(world->owned, json);
    return json;
}

static void make_settings(World *world, const Case *given)
{
    unsigned flags = given->flags;
    world->route = (Route){
        .mode = given->mode,
        .missing = given->missing,
        .key = json_if(world, flags & ROUTE_KEY, "['code']"),
        .tombstones = json_if(world, flags & DELETED, "{'gone': true}"),
        .scope = json_if(world, flags & SCOPE, "{'crm': 'a'}"),
        .stages = g_ptr_array_new(),
        .is_shared = flags & SHARED,
    };
    if (flags & TWO_WAY)
        world->route.two_way = &world->partner;

    world->stage.projection = json_if(world, flags & PROJECTION, "{'number': 'id'}");
    if (flags & COMPUTED_KEY)
        world->stage.projection = json_if(world, true, "{'id': 'id % 100'}");
    world->stage.transformer = json_if(world, flags & TRANSFORMER, "['./enrich']");
    if (world->stage.projection || world->stage.transformer)
        g_ptr_array_add(world->route.stages, &world->stage);

    world->collection.resume = json_if(world, flags & RESUME, "{'from': 'body.next'}");
    world->collection.write_back.removes = flags & REMOVES_THERE;
    if (flags & WRITES_BACK)
        world->collection.write_back.connection = "crm";
    if (flags & ETAG)
        world->collection.etag = "version";
}

static void make_source(World *world, const Case *given)
{
    SourceKind source = given->source;
    bool has_watermark = source == SOURCE_TABLE_WATERMARK || source == SOURCE_API_WATERMARK;
    world->collection.watermark = json_if(world, has_watermark, "['updated_at']");

    world->plan.is_incremental = source != SOURCE_TABLE && source != SOURCE_API;
    world->plan.traits.is_table = source == SOURCE_TABLE || source == SOURCE_TABLE_WATERMARK;
    world->plan.traits.repeats_last_run = source == SOURCE_REPEATING_FEED;

    world->stream.has_files = source == SOURCE_FILES;
    world->stream.key = json_if(world, !(given->flags & NO_KEY), "['id']");
    world->stream.tombstones = json_if(world, given->flags & OWN_TOMBSTONES, "{'removed_at': {'present': true}}");
}

static void make_run(World *world, RunKind run)
{
    world->run = (RunContext){
        .collection = &world->collection,
        .identity = "present settings",
        .checkpoint = json_if(world, run == RUN_INCREMENTAL || run == RUN_RESTARTED, "{'position': 7}"),
        .follows_expiry = run == RUN_AFTER_EXPIRY,
        .plan = &world->plan,
    };
    if (run == RUN_OF_RANGE || run == RUN_OF_REPLAY)
        world->run.range = &world->range;

    world->range.is_replay = run == RUN_OF_REPLAY;
    world->plan.ignores_checkpoint = run == RUN_RESTARTED;
    world->merged.is_partial = run == RUN_PARTIAL;
    world->merged.has_more = run == RUN_CUT_SHORT;
}

#define RECORD(its_standing) .existed = true, .record.exists = true, .record.standing = (its_standing)

static const Table TABLES[] = {
    [PAST_OWN] = {RECORD(STANDING_MIRROR), .is_ours = true},
    [PAST_NONE] = {.was_empty = true},
    [PAST_OWN_UNPROVEN] = {RECORD(STANDING_UNPROVEN), .is_ours = true},
    [PAST_OWN_OLD] = {RECORD(STANDING_UNKNOWN), .is_ours = true},
    [PAST_OWN_DAMAGED] = {RECORD(STANDING_MIRROR), .record.lost_rows = true, .is_ours = true},
    [PAST_USERS_EMPTY] = {.existed = true, .was_empty = true},
    [PAST_USERS_FILLED] = {.existed = true},
    [PAST_USERS_WRITTEN] = {RECORD(STANDING_FOREIGN)},
    [PAST_USERS_OLD] = {RECORD(STANDING_UNKNOWN)},
    [PAST_COPIED] = {.existed = true, .has_comment = true},
};

static void make_table(World *world, const Case *given)
{
    Table *table = &world->table;
    *table = TABLES[given->past];
    table->load = &world->load;

    if (table->record.exists)
        table->record.identity = world->run.identity;
    if (given->flags & NEW_SETTINGS)
        table->record.identity = "earlier settings";

    if (given->flags & (OTHER_WRITER | NAMESAKE))
        table->other_writer = "rival";
    table->has_only_namesakes = given->flags & NAMESAKE;
}

static World *world_new(const Case *given)
{
    World *world = g_new0(World, 1);
    world->owned = json_array();
    make_settings(world, given);
    make_source(world, given);
    make_run(world, given->run);
    make_table(world, given);

    world->outcome.merged = &world->merged;
    world->session = (TargetSession){.run = &world->run, .outcome = &world->outcome};
    world->load = (TableLoad){
        .session = &world->session,
        .route = &world->route,
        .stream = &world->stream,
        .run = &world->run,
        .collection = &world->collection,
        .label = "public.orders",
    };
    return world;
}

static void append_if(GString *text, bool holds, const char *word)
{
    if (holds)
        g_string_append_printf(text, " %s", word);
}

/* Spells a policy as its matching, what `tidemark status` shows under DELETES, and a word for each flag that is set. */
static char *describe_policy(const Policy *policy)
{
    static const char *const MATCHING[] = {
        [MATCH_BY_KEY] = "by_key", [MATCH_BY_COUNT] = "by_count", [MATCH_NONE] = "adds"};
    static const char *const DELETES[] = {
        [DELETES_UNKNOWN] = "unknown",       [DELETES_NEVER] = "never",
        [DELETES_TOMBSTONES] = "tombstones", [DELETES_COMPLETE_READS] = "complete_reads",
        [DELETES_EVERY_RUN] = "every_run",
    };

    GString *text = g_string_new(MATCHING[policy->matching]);
    g_string_append_printf(text, " %s", DELETES[policy->deletes]);
    append_if(text, policy->follows_deletes, "follows");
    append_if(text, policy->removes_absent, "removes");
    append_if(text, policy->asks_before_deleting, "asks");
    append_if(text, policy->marks, "marks");
    append_if(text, policy->keeps_history, "history");
    append_if(text, policy->may_become_mirror, "may_become_mirror");
    append_if(text, !policy->updates, "never_updates");
    append_if(text, policy->patches, "patches");
    append_if(text, policy->is_all_new, "all_new");
    append_if(text, policy->remembers, "remembers");
    append_if(text, policy->has_new_settings, "new_settings");
    append_if(text, policy->notice != NULL, "notice");
    return g_string_free(text, false);
}

static void assert_policy(const Case *given)
{
    g_autoptr(World) world = world_new(given);
    g_autoptr(GError) error = NULL;
    g_auto(Policy) policy = {0};

    bool is_chosen = policy_choose(&world->table, &policy, &error);
    assert_no_error(error);
    ck_assert(is_chosen);
    assert_made(describe_policy(&policy), given->expected);
}

static const Case DEFAULTS[] = {
    {SOURCE_TABLE, RUN_COMPLETE, PAST_NONE, .expected = "by_key every_run follows removes"},
    {SOURCE_TABLE, RUN_COMPLETE, .expected = "by_key every_run follows removes"},
    {SOURCE_TABLE_WATERMARK, RUN_COMPLETE, .expected = "by_key every_run follows removes"},
    {SOURCE_TABLE_WATERMARK, RUN_INCREMENTAL, .expected = "by_key every_run follows"},
    {SOURCE_API, RUN_COMPLETE, PAST_NONE, .expected = "by_key every_run removes"},
    {SOURCE_API, RUN_COMPLETE, .expected = "by_key every_run removes"},
    {SOURCE_API, RUN_COMPLETE, PAST_USERS_EMPTY, .expected = "by_key never"},
    {SOURCE_API_WATERMARK, RUN_COMPLETE, .expected = "by_key never"},
    {SOURCE_API_WATERMARK, RUN_INCREMENTAL, .expected = "by_key never"},
    {SOURCE_FEED, RUN_COMPLETE, .expected = "by_key never"},
    {SOURCE_FILES, RUN_COMPLETE, .expected = "by_key never"},
};

TEST_EACH(by_default_the_source_decides_what_becomes_of_absent_rows, DEFAULTS)
{
    assert_policy(row);
}

static const Case MODES[] = {
    {SOURCE_TABLE, .mode = MODE_REPLACE, .expected = "by_key every_run follows removes"},
    {SOURCE_TABLE, .mode = MODE_MERGE, .expected = "by_key never"},
    {SOURCE_TABLE, .mode = MODE_APPEND, .expected = "adds never all_new"},
    {SOURCE_TABLE, .mode = MODE_CREATE_ONLY, .expected = "by_key never never_updates"},
    {SOURCE_API, .mode = MODE_PATCH, .expected = "by_key never patches"},
    {SOURCE_API, .past = PAST_USERS_FILLED, .mode = MODE_REPLACE, .expected = "by_key every_run removes"},
    {SOURCE_API_WATERMARK, RUN_INCREMENTAL, .mode = MODE_APPEND, .expected = "by_count never"},
    {SOURCE_FEED, RUN_COMPLETE, .mode = MODE_APPEND, .expected = "by_count never"},
    {SOURCE_FEED, RUN_INCREMENTAL, .mode = MODE_APPEND, .expected = "adds never all_new"},
};

TEST_EACH(a_mode_other_than_replace_keeps_absent_rows, MODES)
{
    assert_policy(row);
}

static const Case HISTORIES[] = {
    {SOURCE_TABLE, .mode = MODE_HISTORY, .expected = "by_key every_run follows removes history"},
    {SOURCE_API, .mode = MODE_HISTORY, .expected = "by_key every_run removes history"},
    {SOURCE_API_WATERMARK, RUN_COMPLETE, .mode = MODE_HISTORY, .expected = "by_key never history"},
    {SOURCE_TABLE, .mode = MODE_HISTORY, .missing = MISSING_KEEP, .expected = "by_key never history"},

    /* A table that may be an archive loses nothing, so the run does not ask. */
    {SOURCE_TABLE_WATERMARK, RUN_INCREMENTAL, PAST_OWN_UNPROVEN, .mode = MODE_HISTORY,
     .expected = "by_key every_run follows history"},
};

TEST_EACH(a_history_closes_the_rows_that_a_table_with_no_mode_would_lose, HISTORIES)
{
    assert_policy(row);
}

static const Case MISSING[] = {
    {SOURCE_TABLE, .missing = MISSING_KEEP, .expected = "by_key never"},
    {SOURCE_API, .missing = MISSING_KEEP, .expected = "by_key never"},
    {SOURCE_TABLE, .missing = MISSING_MARK, .expected = "by_key every_run follows removes marks"},
    {SOURCE_TABLE, .mode = MODE_MERGE, .missing = MISSING_DELETE, .expected = "by_key every_run follows removes"},
    {SOURCE_TABLE, .missing = MISSING_DELETE, .flags = SCOPE, .expected = "by_key every_run follows removes"},
    {SOURCE_TABLE, .past = PAST_USERS_FILLED, .missing = MISSING_DELETE,
     .expected = "by_key every_run follows removes"},
    {SOURCE_TABLE_WATERMARK, RUN_INCREMENTAL, PAST_OWN_UNPROVEN, .missing = MISSING_DELETE,
     .expected = "by_key every_run follows"},
    {SOURCE_API_WATERMARK, RUN_COMPLETE, .missing = MISSING_DELETE, .expected = "by_key complete_reads removes"},
    {SOURCE_API_WATERMARK, RUN_INCREMENTAL, .missing = MISSING_MARK, .expected = "by_key complete_reads marks"},
};

TEST_EACH(the_setting_missing_wins_over_the_default, MISSING)
{
    assert_policy(row);
}

static const Case READS[] = {
    {SOURCE_TABLE, RUN_PARTIAL, .expected = "by_key every_run follows"},
    {SOURCE_API, RUN_PARTIAL, .expected = "by_key every_run"},
    {SOURCE_API, RUN_CUT_SHORT, .expected = "by_key every_run"},
    {SOURCE_API, RUN_OF_REPLAY, .expected = "by_key every_run"},
    {SOURCE_TABLE_WATERMARK, RUN_RESTARTED, .expected = "by_key every_run follows removes"},
    {SOURCE_TABLE_WATERMARK, RUN_OF_RANGE, .expected = "by_key never"},
    {SOURCE_TABLE_WATERMARK, RUN_OF_REPLAY, .expected = "by_key never"},
    {SOURCE_TABLE_WATERMARK, RUN_OF_RANGE, .missing = MISSING_DELETE, .expected = "by_key complete_reads"},
    {SOURCE_API_WATERMARK, RUN_RESTARTED, .missing = MISSING_DELETE, .expected = "by_key complete_reads removes"},
    {SOURCE_API_WATERMARK, RUN_PARTIAL, .missing = MISSING_DELETE, .expected = "by_key complete_reads"},
    {SOURCE_API_WATERMARK, RUN_CUT_SHORT, .missing = MISSING_DELETE, .expected = "by_key complete_reads"},
};

TEST_EACH(only_a_read_of_the_whole_source_removes_absent_rows, READS)
{
    assert_policy(row);
}

static const Case PASTS[] = {
    {SOURCE_TABLE, .past = PAST_USERS_EMPTY, .expected = "by_key every_run follows removes"},
    {SOURCE_TABLE, .past = PAST_USERS_FILLED, .expected = "by_key never may_become_mirror"},
    {SOURCE_TABLE, .past = PAST_USERS_WRITTEN, .expected = "by_key never may_become_mirror"},
    {SOURCE_TABLE, .past = PAST_COPIED, .expected = "by_key every_run follows removes asks"},
    {SOURCE_TABLE, .past = PAST_OWN_OLD, .expected = "by_key every_run follows removes"},
    {SOURCE_TABLE_WATERMARK, RUN_INCREMENTAL, PAST_OWN_OLD, .expected = "by_key every_run follows asks"},
    {SOURCE_TABLE_WATERMARK, RUN_COMPLETE, PAST_OWN_UNPROVEN, .expected = "by_key every_run follows removes asks"},
};

TEST_EACH(a_table_that_may_have_other_rows_loses_none_unasked, PASTS)
{
    assert_policy(row);
}

static const Case SHARING[] = {
    {SOURCE_TABLE, .flags = SCOPE, .expected = "by_key never"},
    {SOURCE_TABLE, .flags = SHARED, .expected = "by_key never"},
    {SOURCE_TABLE, .flags = SHARED | OTHER_WRITER, .expected = "by_key never"},
    {SOURCE_TABLE, .flags = OTHER_WRITER, .expected = "by_key never notice"},
    {SOURCE_API, .flags = OTHER_WRITER, .expected = "by_key never notice"},
    {SOURCE_TABLE_WATERMARK, RUN_INCREMENTAL, .flags = OTHER_WRITER, .expected = "by_key never notice"},
    {SOURCE_API_WATERMARK, RUN_INCREMENTAL, .flags = OTHER_WRITER, .expected = "by_key never"},
    {SOURCE_TABLE, .flags = NAMESAKE, .expected = "by_key every_run follows removes asks"},
    {SOURCE_TABLE, .flags = NAMESAKE | NO_KEY, .expected = "by_count every_run follows removes asks"},
    {SOURCE_API, .mode = MODE_APPEND, .flags = OTHER_WRITER | NO_KEY, .expected = "adds never all_new"},
    {SOURCE_FEED, RUN_COMPLETE, .flags = OTHER_WRITER | NO_KEY, .expected = "by_count never"},
    {SOURCE_API_WATERMARK, .flags = OTHER_WRITER | NO_KEY | PROJECTION, .expected = "by_count never remembers"},
};

TEST_EACH(the_rows_of_another_writer_stay, SHARING)
{
    assert_policy(row);
}

TEST(the_notice_names_the_other_writer)
{
    g_autoptr(World) world = world_new(&(Case){SOURCE_API, .flags = OTHER_WRITER});
    g_auto(Policy) policy = {0};
    ck_assert(policy_choose(&world->table, &policy, NULL));
    ck_assert_str_eq(policy.notice, "The collection rival has also written public.orders, so rows that have left the "
                                    "source stay. If that is this collection's old name, see renamed_from.");
}

static const Case TOMBSTONES[] = {
    {SOURCE_FEED, RUN_INCREMENTAL, .flags = DELETED, .expected = "by_key tombstones"},
    {SOURCE_FEED, RUN_COMPLETE, .flags = OWN_TOMBSTONES, .expected = "by_key tombstones"},
    {SOURCE_FEED, RUN_AFTER_EXPIRY, .expected = "by_key never"},
    {SOURCE_FEED, RUN_AFTER_EXPIRY, .flags = DELETED, .expected = "by_key tombstones removes"},
    {SOURCE_FEED, RUN_AFTER_EXPIRY, .missing = MISSING_KEEP, .flags = DELETED, .expected = "by_key tombstones"},
    {SOURCE_FEED, RUN_AFTER_EXPIRY, PAST_USERS_WRITTEN, .flags = DELETED, .expected = "by_key tombstones"},
    {SOURCE_FEED, RUN_AFTER_EXPIRY, PAST_USERS_WRITTEN, .flags = DELETED | SCOPE,
     .expected = "by_key tombstones removes"},
    {SOURCE_FEED, RUN_COMPLETE, .flags = DELETED | RESUME, .expected = "by_key tombstones removes"},
    {SOURCE_FEED, RUN_INCREMENTAL, .flags = DELETED | RESUME, .expected = "by_key tombstones"},
};

TEST_EACH(absence_stands_in_for_tombstones_that_will_never_come, TOMBSTONES)
{
    assert_policy(row);
}

static const Case WRITE_BACKS[] = {
    {SOURCE_TABLE, .flags = TWO_WAY, .expected = "by_key every_run removes"},
    {SOURCE_TABLE_WATERMARK, RUN_INCREMENTAL, .flags = TWO_WAY, .expected = "by_key never"},
    {SOURCE_TABLE_WATERMARK, .missing = MISSING_DELETE, .flags = TWO_WAY, .expected = "by_key complete_reads removes"},
    {SOURCE_TABLE_WATERMARK, RUN_INCREMENTAL, PAST_NONE, .flags = WRITES_BACK, .expected = "by_key never"},
    {SOURCE_TABLE_WATERMARK, RUN_COMPLETE, PAST_NONE, .missing = MISSING_DELETE, .flags = WRITES_BACK | REMOVES_THERE,
     .expected = "by_key complete_reads removes"},
    {SOURCE_FEED, RUN_INCREMENTAL, PAST_NONE, .flags = WRITES_BACK | OWN_TOMBSTONES, .expected = "by_key never"},
    {SOURCE_FEED, RUN_INCREMENTAL, PAST_NONE, .flags = WRITES_BACK | OWN_TOMBSTONES | REMOVES_THERE,
     .expected = "by_key tombstones"},
};

TEST_EACH(neither_side_of_a_write_back_is_a_mirror, WRITE_BACKS)
{
    assert_policy(row);
}

static const Case KEYS[] = {
    {SOURCE_API, .flags = NO_KEY | ROUTE_KEY, .expected = "by_key every_run removes"},
    {SOURCE_API, .flags = PROJECTION, .expected = "by_key every_run removes"},
    {SOURCE_API, .flags = COMPUTED_KEY, .expected = "by_count every_run removes"},
    {SOURCE_API, .flags = TRANSFORMER, .expected = "by_count every_run removes"},
    {SOURCE_API, .flags = TRANSFORMER | ROUTE_KEY, .expected = "by_key every_run removes"},
};

TEST_EACH(a_key_counts_if_it_is_set_or_passes_through_the_transform, KEYS)
{
    assert_policy(row);
}

static const Case KEYLESS[] = {
    {SOURCE_TABLE, .flags = NO_KEY, .expected = "by_count every_run follows removes"},
    {SOURCE_API_WATERMARK, RUN_INCREMENTAL, .flags = NO_KEY, .expected = "by_count never"},
    {SOURCE_FEED, RUN_COMPLETE, .flags = NO_KEY, .expected = "by_count never"},
    {SOURCE_FEED, RUN_INCREMENTAL, .flags = NO_KEY, .expected = "adds never all_new"},
    {SOURCE_REPEATING_FEED, RUN_INCREMENTAL, .flags = NO_KEY, .expected = "by_count never"},

    /* Behind a transform, rows that may come again are remembered as the source has them. */
    {SOURCE_API_WATERMARK, RUN_COMPLETE, .flags = NO_KEY | PROJECTION, .expected = "by_count never remembers"},
    {SOURCE_API_WATERMARK, RUN_INCREMENTAL, .flags = NO_KEY | PROJECTION, .expected = "adds never remembers"},
    {SOURCE_API_WATERMARK, RUN_OF_RANGE, .flags = NO_KEY | PROJECTION, .expected = "adds never remembers"},
    {SOURCE_REPEATING_FEED, RUN_INCREMENTAL, .flags = TRANSFORMER, .expected = "adds never remembers"},
    {SOURCE_TABLE_WATERMARK, RUN_INCREMENTAL, .flags = NO_KEY | PROJECTION, .expected = "by_count every_run follows"},

    /* A dead letter has not landed, unless a transformer has made several rows of it. */
    {SOURCE_API_WATERMARK, RUN_OF_REPLAY, .flags = NO_KEY | PROJECTION, .expected = "adds never"},
    {SOURCE_API_WATERMARK, RUN_OF_REPLAY, .flags = TRANSFORMER, .expected = "by_count never"},

    /* A file's old rows are known without counting, unless the table has lost some or absent rows must be found. */
    {SOURCE_FILES, RUN_COMPLETE, .flags = NO_KEY, .expected = "adds never all_new"},
    {SOURCE_FILES, RUN_INCREMENTAL, PAST_OWN_DAMAGED, .flags = NO_KEY, .expected = "adds never all_new"},
    {SOURCE_FILES, RUN_COMPLETE, PAST_OWN_DAMAGED, .flags = NO_KEY, .expected = "by_count never"},
    {SOURCE_FILES, .missing = MISSING_DELETE, .flags = NO_KEY, .expected = "by_count complete_reads removes"},
};

TEST_EACH(rows_with_no_key_are_counted_unless_they_are_surely_new, KEYLESS)
{
    assert_policy(row);
}

static const Case RELOADS[] = {
    {SOURCE_API_WATERMARK, .flags = NEW_SETTINGS | NO_KEY, .expected = "by_count never removes asks new_settings"},
    {SOURCE_API_WATERMARK, .flags = NEW_SETTINGS, .expected = "by_key never new_settings"},
    {SOURCE_API_WATERMARK, RUN_PARTIAL, .flags = NEW_SETTINGS | NO_KEY, .expected = "by_count never new_settings"},
    {SOURCE_API_WATERMARK, .past = PAST_USERS_WRITTEN, .flags = NEW_SETTINGS | NO_KEY,
     .expected = "by_count never new_settings"},
    {SOURCE_API_WATERMARK, .missing = MISSING_KEEP, .flags = NEW_SETTINGS | NO_KEY,
     .expected = "by_count never new_settings"},
    {SOURCE_API, .flags = NEW_SETTINGS | NO_KEY, .expected = "by_count every_run removes new_settings"},
    {SOURCE_FILES, .flags = NEW_SETTINGS | NO_KEY, .expected = "adds never all_new new_settings"},
};

TEST_EACH(a_reload_with_no_key_asks_about_the_rows_of_the_old_settings, RELOADS)
{
    assert_policy(row);
}

#define LACKS_KEY " needs a key, but the source has no primary key. Set key"
#define LOSES_KEY " needs a key, but no key is known to pass through the transform unchanged. Set into.key"
#define DELETES_OTHERS_ROWS                                                                                            \
    "into deletes rows, but the collection rival has also written public.orders. Give each an into.scope or, if that " \
    "collection is gone, delete its row from tidemark_load.writer"
#define COUNTS_OTHERS_ROWS                                                                                             \
    "into has no key, and the collection rival has also written public.orders, so equal rows of the two cannot be "    \
    "told apart. Give each an into.scope or a key. If that is this collection's old name, see renamed_from"

static const Case REFUSALS[] = {
    {SOURCE_API, .mode = MODE_MERGE, .flags = NO_KEY, .expected = "into.mode" LACKS_KEY},
    {SOURCE_API, .mode = MODE_CREATE_ONLY, .flags = NO_KEY, .expected = "into.mode" LACKS_KEY},
    {SOURCE_API, .mode = MODE_PATCH, .flags = NO_KEY, .expected = "into.mode" LACKS_KEY},
    {SOURCE_API, .flags = NO_KEY | DELETED, .expected = "into.deleted" LACKS_KEY},
    {SOURCE_API, .missing = MISSING_MARK, .flags = NO_KEY, .expected = "into.missing" LACKS_KEY},
    {SOURCE_API, .flags = NO_KEY | ETAG, .expected = "etag" LACKS_KEY},
    {SOURCE_API, .mode = MODE_MERGE, .flags = COMPUTED_KEY, .expected = "into.mode" LOSES_KEY},
    {SOURCE_API, .flags = TRANSFORMER | DELETED, .expected = "into.deleted" LOSES_KEY},

    {SOURCE_API, .mode = MODE_REPLACE, .flags = OTHER_WRITER, .expected = DELETES_OTHERS_ROWS},
    {SOURCE_API, .missing = MISSING_DELETE, .flags = OTHER_WRITER, .expected = DELETES_OTHERS_ROWS},
    {SOURCE_TABLE, .missing = MISSING_MARK, .flags = OTHER_WRITER, .expected = DELETES_OTHERS_ROWS},
    {SOURCE_FEED, .flags = DELETED | OTHER_WRITER, .expected = DELETES_OTHERS_ROWS},

    {SOURCE_TABLE, .flags = NO_KEY | OTHER_WRITER, .expected = COUNTS_OTHERS_ROWS},
    {SOURCE_API_WATERMARK, RUN_INCREMENTAL, .flags = NO_KEY | OTHER_WRITER, .expected = COUNTS_OTHERS_ROWS},
    {SOURCE_REPEATING_FEED, RUN_INCREMENTAL, .flags = NO_KEY | OTHER_WRITER, .expected = COUNTS_OTHERS_ROWS},
};

TEST_EACH(settings_that_cannot_work_are_refused, REFUSALS)
{
    g_autoptr(World) world = world_new(row);
    g_autoptr(GError) error = NULL;
    g_auto(Policy) policy = {0};
    ck_assert(!policy_choose(&world->table, &policy, &error));
    assert_error(error, ERROR_CONFIG, row->expected);
}

static const struct {
    Case given;
    Standing standing;
} STANDINGS[] = {
    {{SOURCE_TABLE, .past = PAST_NONE}, STANDING_MIRROR},
    {{SOURCE_TABLE, .past = PAST_USERS_EMPTY, .flags = OTHER_WRITER}, STANDING_MIRROR},
    {{SOURCE_TABLE, .past = PAST_USERS_FILLED}, STANDING_FOREIGN},
    {{SOURCE_TABLE, .past = PAST_COPIED}, STANDING_UNPROVEN},
    {{SOURCE_TABLE, .past = PAST_OWN, .flags = OTHER_WRITER}, STANDING_UNPROVEN},
    {{SOURCE_TABLE, .past = PAST_USERS_WRITTEN, .flags = OTHER_WRITER}, STANDING_FOREIGN},
    {{SOURCE_TABLE, .past = PAST_OWN_UNPROVEN}, STANDING_MIRROR},
    {{SOURCE_TABLE, .past = PAST_USERS_OLD}, STANDING_FOREIGN},
    {{SOURCE_TABLE_WATERMARK, .past = PAST_OWN}, STANDING_MIRROR},
    {{SOURCE_TABLE_WATERMARK, .past = PAST_OWN_UNPROVEN}, STANDING_UNPROVEN},
    {{SOURCE_TABLE_WATERMARK, .past = PAST_OWN_OLD}, STANDING_UNPROVEN},
    {{SOURCE_TABLE_WATERMARK, .past = PAST_USERS_OLD}, STANDING_UNPROVEN},
    {{SOURCE_TABLE_WATERMARK, .past = PAST_USERS_WRITTEN}, STANDING_FOREIGN},
};

TEST_EACH(a_tables_standing_follows_from_its_past, STANDINGS)
{
    g_autoptr(World) world = world_new(&row->given);
    ck_assert_int_eq(policy_find_standing(&world->table), row->standing);
}

TEST(whether_deletes_would_be_followed_is_known_before_there_is_a_plan)
{
    g_autoptr(World) world = world_new(&(Case){SOURCE_TABLE_WATERMARK, RUN_INCREMENTAL});
    world->run.plan = NULL;
    world->load.stream = NULL;
    world->session.outcome = NULL;
    ck_assert(policy_would_follow_deletes(&world->table));

    world->route.missing = MISSING_KEEP;
    ck_assert(!policy_would_follow_deletes(&world->table));
}
