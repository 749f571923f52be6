package review

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/regate/regate/internal/host/config"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/policy/tenants"
)

// anyCompany is the id of a company whose files do not name it.
const anyCompany = "standalone"

// Standalone reviews documents with no service, and so knows nothing of one's defaults, settings and suspensions, or
// of a catalog that is not pinned. Where that could hide a gain, it reports one.
type Standalone struct{ release *tenants.Release }

// Alone prepares the policy, with any custom rules.
func Alone(ctx context.Context, custom engine.Modules) (Standalone, error) {
	program, err := engine.Compile(ctx, custom, config.Default().Limits.PolicyTimeout.Duration())
	return Standalone{&tenants.Release{Program: program}}, err
}

// LintAlone needs no service. It only warns of a folder, because this may not be the host that has it.
func LintAlone(ctx context.Context, document *company.Governance) ([]Finding, error) {
	where, err := Alone(ctx, nil)
	if err != nil {
		return nil, err
	}
	proposals, err := where.propose(anyCompany, company.Bundled{Governance: document})
	if err != nil {
		return nil, err
	}
	findings, err := Lint(ctx, proposals[0])
	for i, finding := range findings {
		if isMissingFolder(finding) {
			findings[i].Severity, findings[i].Message = Warning, finding.Message+" on this host"
		}
	}
	return findings, err
}

func isMissingFolder(finding Finding) bool {
	return finding.Severity == Error && strings.HasSuffix(finding.Message, "does not exist, or is not a folder")
}

// CompareAlone is Standalone's Compare without custom rules.
func CompareAlone(ctx context.Context, before, after company.Bundled) (Diff, error) {
	where, err := Alone(ctx, nil)
	if err != nil {
		return Diff{}, err
	}
	return where.Compare(ctx, anyCompany, before, after)
}

// Compare says who gains and loses what from one version of a company's documents to another.
func (s Standalone) Compare(ctx context.Context, companyID string, before, after company.Bundled) (Diff, error) {
	both, err := s.propose(companyID, before, after)
	if err != nil {
		return Diff{}, err
	}
	d := &differ{before: both[0].Tenant, after: both[1].Tenant, lacksTools: before.Tools == nil || after.Tools == nil}
	lacksGroups := before.Governance == nil || after.Governance == nil // then nobody knows whom a profile is for
	lacksPins := d.before.Tools().Unpinned() != nil || d.after.Tools().Unpinned() != nil
	d.lacksCatalog = d.lacksTools || lacksGroups || lacksPins
	return d.compare(ctx)
}

// Lint checks both documents. It passes over a folder that this host lacks, and, unless every catalog is pinned,
// over the names of tools. unpinned has the keys of the connections that are not.
func (s Standalone) Lint(
	ctx context.Context, companyID string, documents company.Bundled,
) (findings []Finding, unpinned []string, err error) {
	proposals, err := s.propose(companyID, documents)
	if err != nil {
		return nil, nil, err
	}
	proposal := Proposal{asPinned(proposals[0].Tenant), proposals[0].Problems}
	if documents.Governance != nil {
		if findings, err = Lint(ctx, proposal); err != nil {
			return nil, nil, err
		}
	}
	warnings := DoubtfulNames(proposal.Tools(), nil, func(string) bool { return false }) // a token may have any name
	if unpinned = proposal.Tools().Unpinned(); unpinned == nil {
		warnings = append(warnings, proposal.Tools().Warnings()...)
	}
	for _, warning := range warnings {
		findings = append(findings, Finding{Warning, warning.Name, warning.Message})
	}
	return slices.DeleteFunc(findings, isMissingFolder), unpinned, nil
}

// propose puts each version of a company on one host, which has their folders as roots and offers their templates.
func (s Standalone) propose(companyID string, versions ...company.Bundled) (proposals []Proposal, err error) {
	settings := config.Default()
	settings.DataDir, settings.StdioTemplates = "/nonexistent/regate", map[string]config.Template{}
	for _, version := range versions {
		if version.Governance != nil {
			for binding := range maps.Values(version.Governance.Projects) {
				settings.AllowedProjectRoots = append(settings.AllowedProjectRoots, binding.Path)
			}
		}
		if version.Tools != nil {
			for connection := range maps.Values(version.Tools.Connections) {
				settings.StdioTemplates[connection.TransportConfig.TemplateID] = config.Template{}
			}
		}
	}
	host, err := tenants.NewHost(settings, true)
	if err != nil {
		return nil, err
	}
	for _, version := range versions {
		var stored company.Stored
		if version.Tools != nil {
			if stored.Toolset, err = stored.Toolset.Bundled(version.Tools, companyID); err != nil {
				return nil, err
			}
		}
		proposal, err := Propose(host.Tenant(companyID, stored, s.release), version.Governance, false)
		if err != nil {
			return nil, err
		}
		proposals = append(proposals, proposal)
	}
	return proposals, nil
}
