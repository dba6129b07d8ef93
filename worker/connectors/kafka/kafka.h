/* The `kafka` connector: a topic of JSON messages. A batch is a range of one partition's offsets, and the checkpoint,
 * {pN: the next offset}, is the only record of position: no group is joined, and nothing is committed to a broker. */
#pragma once

#include "worker/interface/connector.h"

extern const Connector KAFKA_CONNECTOR;
