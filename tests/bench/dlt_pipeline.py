"""Run by dlt's own interpreter, with a kind of source, its address, the target's, and a write disposition."""
import sys

import dlt


def read(kind, address, disposition):
    if kind == "rest":
        from dlt.sources.rest_api import rest_api_source
        pages = {"type": "cursor", "cursor_path": "next", "cursor_param": "after"}
        return rest_api_source({"client": {"base_url": address}, "resources": [{
            "name": "t", "max_table_nesting": 0,
            "endpoint": {"path": "/", "data_selector": "items", "paginator": pages}}]})
    if kind == "files":
        import pyarrow.csv
        return dlt.resource(iter(pyarrow.csv.open_csv(address)), name="t")
    from dlt.sources.sql_database import sql_table
    return sql_table(address, table="t", backend="connectorx", reflection_level="full_with_precision",
                     backend_kwargs={"conn": address},
                     incremental=dlt.sources.incremental("updated_at") if disposition == "merge" else None)


if __name__ == "__main__":
    kind, address, target, disposition = sys.argv[1:]
    pipeline = dlt.pipeline("bench", destination=dlt.destinations.postgres(target), dataset_name="loaded")
    pipeline.run(read(kind, address, disposition), write_disposition=disposition, loader_file_format="csv",
                 primary_key="id")
