package policy

var clusterLookup = Rule{
	ID:      "cluster-lookup",
	Default: Warning,
	Summary: "a chart that calls lookup, which is empty without a cluster",
}
