/* render.h: applications as the JSON of a DiscoveryResponse. No state. */
#pragma once
#include "muster/replies/replies.h"

#define CLUSTER_TYPE "type.googleapis.com/envoy.config.cluster.v3.Cluster"
#define ASSIGNMENT_TYPE "type.googleapis.com/envoy.config.endpoint.v3.ClusterLoadAssignment"

/* A reply starts with its version: a digest of the rest in hexadecimal, and so the same on every node. */
#define VERSION_HEAD "{\"version_info\":\""
#define VERSION_DIGITS 16

reply_render_fn envoy_render_clusters;

/* The variant is a JSON object that gives each wanted application's cluster name. An empty one means all. */
reply_render_fn envoy_render_assignments;
