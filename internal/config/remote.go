package config

// Remote holds the settings for fetching remote inputs.
type Remote struct{}

type remoteFormat struct{}

func (l *loader) remote(remoteFormat) (Remote, error) { return Remote{}, nil }
