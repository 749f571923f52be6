package config

// TLS is the certificate that the service presents.
type TLS struct{}

// OIDC is the provider that people and agents may sign in with.
type OIDC struct{}

func defaultOIDC() OIDC { return OIDC{} }

func (c *Config) signOnFiles() []*string { return nil }

func (c *Config) checkSignOn() error { return nil }
