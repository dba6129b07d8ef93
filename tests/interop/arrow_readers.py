"""Run where PySpark and pyarrow are installed: pickles what one of them reads."""
import pickle
import sys


def read_arrow():
    import pyarrow
    table = pyarrow.ipc.open_stream(sys.stdin.buffer).read_all()
    table.validate(full=True)
    return [str(field.type) for field in table.schema], table.to_pylist()


def read_spark(example, url, *collections):
    import pyspark.sql
    sys.path.insert(0, example)
    from tidemark_source import TidemarkSource
    spark = pyspark.sql.SparkSession.builder.master("local[2]").config("spark.ui.enabled", False) \
        .config("spark.driver.bindAddress", "127.0.0.1").config("spark.driver.host", "127.0.0.1").getOrCreate()
    spark.sparkContext.addPyFile(f"{example}/tidemark_source.py")
    spark.dataSource.register(TidemarkSource)
    frames = [spark.read.format("tidemark").option("url", url).load(name) for name in collections]
    return [(frame.rdd.getNumPartitions(), [row.asDict() for row in frame.collect()]) for frame in frames]


with open(sys.argv[1], "wb") as output:
    pickle.dump(globals()[sys.argv[2]](*sys.argv[3:]), output)
