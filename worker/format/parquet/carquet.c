#include "worker/format/parquet/carquet.h"

#include <dlfcn.h>
#include <string.h>

#include "common/base/library.h"

#define FUNCTION(name)                                                                                                 \
    {                                                                                                                  \
        "carquet_" #name, offsetof(Carquet, name)                                                                      \
    }

static const LibraryFunction FUNCTIONS[] = {
    FUNCTION(version),
    FUNCTION(init),
    FUNCTION(reader_options_init),
    FUNCTION(reader_open_file),
    FUNCTION(reader_close),
    FUNCTION(reader_num_row_groups),
    FUNCTION(reader_row_group_metadata),
    FUNCTION(arrow_stream_options_init),
    FUNCTION(reader_export_arrow_stream),
    FUNCTION(reader_schema),
    FUNCTION(schema_num_elements),
    FUNCTION(schema_get_element),
    FUNCTION(schema_max_def_level),
    FUNCTION(schema_node_is_leaf),
    FUNCTION(schema_node_physical_type),
    FUNCTION(schema_node_logical_type),
    FUNCTION(reader_get_column),
    FUNCTION(column_read_batch_ex),
    FUNCTION(column_reader_free),
};

static const Library CARQUET = {
    .name = "carquet " CARQUET_VERSION,
    .user = "Parquet",
    .path = "carquet/libcarquet.so",
    .functions = FUNCTIONS,
    .function_count = G_N_ELEMENTS(FUNCTIONS),
};

/* A slot has one thread. carquet's own options do not reach all of its parallel loops, so its OpenMP is told too. */
static void forbid_threads(void *library)
{
    void (*set_thread_count)(int) = dlsym(library, "omp_set_num_threads");
    if (set_thread_count)
        set_thread_count(1);
}

static bool load(Carquet *carquet, GError **error)
{
    void *library = library_load(&CARQUET, carquet, error);
    if (!library)
        return false;
    if (strcmp(carquet->version(), CARQUET_VERSION) != 0)
        return fail(error, ERROR_PERMANENT, "the library carquet has version %s, and Parquet needs %s. " LIBRARY_REMEDY,
                    carquet->version(), CARQUET_VERSION);

    forbid_threads(library);
    if (carquet->init() != CARQUET_OK)
        return fail(error, ERROR_PERMANENT, "the library carquet could not start");
    return true;
}

const Carquet *carquet_load(GError **error)
{
    static Carquet carquet;
    static bool is_loaded;
    if (!is_loaded)
        is_loaded = load(&carquet, error);
    if (!is_loaded)
        return NULL;
    return &carquet;
}
