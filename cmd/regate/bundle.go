package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/regate/regate/bundles"
)

func (a *app) bundle() *cobra.Command {
	var out string
	makeKeys := func(context.Context, []string) error {
		private, public := filepath.Join(out, bundles.PrivateKeyFile), filepath.Join(out, bundles.PublicKeyFile)
		if err := bundles.Keygen(out); err != nil {
			return err
		}
		return a.show(map[string]string{"privateKey": private, "publicKey": public}, func() {
			say("Wrote %s, which signs and must stay secret, and %s, for bundle.publicKey.", private, public)
		})
	}
	keygen := bareCommand("keygen", "Make a pair of keys to sign bundles with",
		"regate bundle keygen --out keys", makeKeys)
	keygen.Flags().StringVar(&out, "out", ".", "the `folder` to write them into")
	status := a.onService("status", "Show which bundle serves, and why a later one does not", "regate bundle status",
		func(ctx context.Context, s session, _ []string) error {
			return get(ctx, s, "/api/policy/status", printStatus)
		})
	return group("bundle", "Build, sign and publish policy bundles",
		a.build(), keygen, a.verifyBundle(), a.push(), status)
}

func (a *app) build() *cobra.Command {
	var (
		key, source, out string
		revision         int64
	)
	c := a.command("build [DIR...]",
		"Test the built-in policy with each folder's rules and data, then pack and sign them",
		"regate bundle build --key keys/private.pem --revision 7 "+
			"--source $(git rev-parse HEAD) --out bundle.tar.gz rules",
		func(ctx context.Context, folders []string) error {
			if key == "" || revision < 1 {
				return errors.New("--key and --revision are required: " +
					"the private key's file, and a whole number above the last bundle's")
			}
			sources, err := a.readSources(folders...)
			if err != nil {
				return err
			}
			if _, err := sources.Test(ctx); err != nil {
				return err
			}
			archive, err := sources.Pack(revision, source, key)
			if err != nil {
				return err
			}
			if err := writeWhole(out, archive); err != nil {
				return err
			}
			sources.Revision, sources.Commit = revision, source
			return a.showBundle("Wrote "+out, sources.Content)
		})
	c.Flags().StringVar(&key, "key", "", "the private key's `file`")
	c.Flags().Int64Var(&revision, "revision", 0, "a whole number above the last bundle's")
	c.Flags().StringVar(&source, "source", "", "the `commit` that the sources are at, for audit why")
	c.Flags().StringVar(&out, "out", "bundle.tar.gz", "the `file` to write")
	return c
}

// writeWhole never shows half a file to a service that polls it.
func writeWhole(name string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	staged := filepath.Join(filepath.Dir(name), "."+filepath.Base(name)+".new")
	defer os.Remove(staged)
	if err := os.WriteFile(staged, data, 0o644); err != nil {
		return err
	}
	return os.Rename(staged, name)
}

func (a *app) showBundle(verdict string, content *bundles.Content) error {
	return a.show(content.Summary, func() {
		say("%s: revision %d, %d rule files, %d companies\ndigest %s",
			verdict, content.Revision, len(content.Rules), len(content.Companies), content.Digest)
		if content.Commit != "" {
			say("source %s", content.Commit)
		}
	})
}

func (a *app) verifyBundle() *cobra.Command {
	var keyFile string
	c := a.command("verify FILE", "Check a bundle as the service would",
		"regate bundle verify --key keys/public.pem bundle.tar.gz",
		func(ctx context.Context, args []string) error {
			if keyFile = cmp.Or(keyFile, a.config.Bundle.PublicKey); keyFile == "" {
				return errors.New("--key is required: the public key's file")
			}
			keys, keysErr := bundles.ReadKeys(keyFile)
			archive, archiveErr := bundles.ReadArchive(args[0], a.config.Limits.MaxBundleBytes)
			if err := errors.Join(keysErr, archiveErr); err != nil {
				return err
			}
			content, err := bundles.Open(archive, keys, a.config.Limits.MaxBundleBytes)
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			if _, err := content.Release(ctx, a.config.Limits.PolicyTimeout.Duration()); err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			return a.showBundle("Verified "+args[0], content)
		})
	c.Flags().StringVar(&keyFile, "key", "", "the public key's `file`")
	return c
}

func (a *app) push() *cobra.Command {
	return a.command("push FILE [REGISTRY]",
		"Activate a bundle on the service, or publish it to an OCI registry with REGATE_BUNDLE_TOKEN",
		"regate bundle push bundle.tar.gz\n"+
			"regate bundle push bundle.tar.gz oci://registry.example.com/acme/policy:live",
		func(ctx context.Context, args []string) error {
			archive, err := bundles.ReadArchive(args[0], a.config.Limits.MaxBundleBytes)
			switch {
			case err != nil:
				return err
			case len(args) == 1:
				return a.activate(ctx, archive)
			case !strings.HasPrefix(args[1], bundles.OCIScheme):
				return fmt.Errorf("the registry must start with %s; for a service, set REGATE_URL", bundles.OCIScheme)
			}
			content, err := bundles.Open(archive, nil, a.config.Limits.MaxBundleBytes)
			if err != nil {
				return err
			}
			if err := bundles.Publish(ctx, args[1], a.config.Bundle, archive); err != nil {
				return err
			}
			return a.showBundle("Pushed "+args[1], content)
		})
}

func (a *app) activate(ctx context.Context, archive []byte) error {
	s, err := a.connect()
	if err != nil {
		return err
	}
	return act(ctx, s, http.MethodPut, "/api/policy/bundle", archive, printStatus)
}

func printStatus(status bundles.Status) {
	say("Revision %d serves, from %s.", status.Revision, status.Source)
	if status.Digest != "" {
		say("digest %s", status.Digest)
	}
	if status.LastError != nil {
		say("last error: %s", *status.LastError)
	}
}
