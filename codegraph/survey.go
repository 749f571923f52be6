package codegraph

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/regate/regate/codegraph/checkout"
	"github.com/regate/regate/internal/policy/pathrules"
)

// File is one of a repository's, and whether calls serve it.
type File struct {
	Path string
	// Hider is the rule that hides it, if one does.
	Hider *pathrules.Hider
	// Skipped says why no call serves it, whatever the rules. It follows "it".
	Skipped string
	// Ignored marks what is no file of the repository, for git or for CodeGraph. It may be a whole folder.
	Ignored bool
}

// IsServed reports whether a call can return the file.
func (f File) IsServed() bool { return f.Hider == nil && f.Skipped == "" }

// Survey says of each file what calls would make of it, and builds no view. With a path, it looks only there.
func (s *Service) Survey(ctx context.Context, target *Target, only string) (files []File, err error) {
	var looked pathrules.Rules
	if only != "" {
		looked.Allow = []pathrules.List{{Patterns: []string{pathrules.Literal(only)}}}
	}
	isInSkippedFolder := target.site.Skips(skippedFolders(), target.Matcher())
	err = target.site.Walk(ctx, pathrules.Compile(looked, nil), func(entry checkout.Entry) {
		file := File{entry.Path, target.Matcher().Hides(entry.Path), entry.Skipped, entry.Ignored}
		switch {
		case file.Skipped != "":
		case entry.Info.Size() > s.limits.MaxFileBytes:
			file.Skipped = fmt.Sprintf("is larger than limits.maxFileBytes (%d)", s.limits.MaxFileBytes)
		case isInSkippedFolder(entry.Path):
			file.Skipped = "is in a dependency or build folder that CodeGraph skips"
		case !isSource(entry.Path):
			file.Skipped = "is not of a kind that CodeGraph reads"
		}
		files = append(files, file)
	})
	return files, err
}

// What follows describes the pinned CodeGraph, and a test compares it with the real one.

var sourceExtensions = strings.Fields(`
	.app .astro .c .cbl .cc .cfc .cfm .cfs .cjs .cob .cobol .cpp .cpy .cs .cshtml .cts .cu .cuh .cxx .dart .dfm .dpk
	.dpr .erl .escript .ets .fmx .go .h .hpp .hrl .hxx .inc .install .java .js .jsx .kt .kts .liquid .lpr .lua .luau .m
	.metal .mjs .mm .module .mts .nix .pas .php .properties .py .pyw .r .rake .razor .rb .rs .sc .scala .sol .svelte
	.swift .tf .tfvars .theme .tofu .ts .tsx .twig .vb .vue .xml .xsjs .xsjslib .yaml .yml`)

// These are Play's routes, Erlang's application files and Shopify's templates.
var otherSources = regexp.MustCompile(`((^|/)conf/routes|\.routes|(?i:\.app\.src|(^|/)(templates|sections)/.+\.json))$`)

func isSource(file string) bool {
	return slices.Contains(sourceExtensions, strings.ToLower(path.Ext(file))) || otherSources.MatchString(file)
}

// skippedFolders are patterns, as a .gitignore has them.
func skippedFolders() []string {
	patterns := strings.Fields(`
		*.egg-info .angular .bloop .build .cache .cxx .dart_tool .docusaurus .eggs .externalNativeBuild .gradle
		.hypothesis .ipynb_checkpoints .luarocks .metals .mypy_cache .netlify .next .nitro .nox .nuxt .nyc_output
		.output .parcel-cache .pdm-build .pixi .pnpm-store .pub-cache .pytest_cache .ruff_cache .svelte-kit .swiftpm
		.tox .turbo .venv .vercel .vinxi .vite .wrangler .yarn Carthage DerivedData Pods __history __pycache__
		__pypackages__ __recovery bazel-* bower_components build cmake-build-* coverage dist jspm_packages lua_modules
		node_modules obj out out-tsc storybook-static target vcpkg_installed vendor venv web_modules`)
	const androidResources = "anim color drawable font layout menu mipmap navigation transition values xml"
	for kind := range strings.FieldsSeq(androidResources) {
		patterns = append(patterns, "**/res/"+kind+"*")
	}
	for _, language := range []string{"java", "kotlin", "scala"} { // there, build is a package
		patterns = append(patterns, "!**/src/*/"+language+"/**/build")
	}
	return patterns
}
