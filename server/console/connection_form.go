package console

import (
	"cmp"
	"slices"

	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/policy/company"
)

// connectionForm is what the form shows of a connection, and what it offers.
type connectionForm struct {
	company.ConnectionSpec
	// Secret and Key are the first credential that all agents share.
	Secret, Key                      string
	Templates, Applications, Secrets []option
}

func isShared(ref company.CredentialRef) bool { return ref.AgentID == "" }

func secretName(set *company.Toolset, ref company.SecretRef) string {
	return cmp.Or(cmp.Or(set.Secret(ref), &company.Secret{}).Name, ref.SecretName, ref.SecretID)
}

func (v *visit) connectionForm(spec company.ConnectionSpec) (form connectionForm, err error) {
	set := v.in.Company.Tools()
	form.ConnectionSpec = spec
	if at := slices.IndexFunc(spec.CredentialRefs, isShared); at >= 0 {
		ref := spec.CredentialRefs[at]
		form.Secret, form.Key = secretName(set, ref.SecretRef), ref.Key
		if set.Secret(ref.SecretRef) == nil {
			form.Secrets = []option{{form.Secret, form.Secret + " (not stored)"}}
		}
	}
	for _, secret := range company.Oldest(set.Secrets) {
		if secret.LoginOf == "" {
			form.Secrets = append(form.Secrets, option{secret.Name, secret.Name})
		}
	}
	for _, application := range company.Oldest(set.Applications) {
		form.Applications = append(form.Applications, option{application.ID, application.Name})
	}
	templates, err := v.Connections.Templates(v.ctx, v.in)
	for _, template := range templates {
		form.Templates = append(form.Templates, option{template.TemplateID, template.TemplateID})
	}
	return form, err
}

// connectionPatch changes what the form shows of a connection, and keeps the rest.
func (v *visit) connectionPatch(spec company.ConnectionSpec) admin.Patch {
	spec.TransportConfig.URL = v.Get("url")
	return admin.PatchOf(map[string]any{
		"name": v.Get("name"), "applicationId": v.Get("application"), "sharing": v.Get("sharing"),
		"transport": spec.Transport, "transportConfig": spec.TransportConfig, "credentialRefs": v.credentials(spec),
	})
}

// credentials are the connection's, with the form's in the place of the first shared one.
func (v *visit) credentials(spec company.ConnectionSpec) []company.CredentialRef {
	refs := slices.Clone(spec.CredentialRefs)
	at := slices.IndexFunc(refs, isShared)
	if at < 0 {
		at, refs = len(refs), append(refs, company.CredentialRef{})
	}
	if v.Get("secret") == "" {
		return slices.Delete(refs, at, at+1)
	}
	ref := &refs[at]
	if secretName(v.in.Company.Tools(), ref.SecretRef) != v.Get("secret") {
		ref.SecretRef = company.SecretRef{SecretName: v.Get("secret")}
	}
	switch key := v.Get("key"); {
	case key == "" && spec.Transport == company.RemoteHTTP:
		*ref = company.CredentialRef{SecretRef: ref.SecretRef, Key: "Authorization", Prefix: "Bearer "}
	case key != ref.Key:
		*ref = company.CredentialRef{SecretRef: ref.SecretRef, Key: key, Placement: ref.Placement}
	}
	return refs
}

func connect(v *visit) error {
	spec := company.ConnectionSpec{Transport: company.RemoteHTTP}
	if template := v.Get("template"); template != "" {
		spec.Transport, spec.TransportConfig.TemplateID = company.LocalStdio, template
		if v.Get("url") != "" {
			return invalid("url: is for a remote server; clear it, or choose no local program")
		}
	}
	saved, err := v.Connections.Save(v.ctx, v.in, "", v.connectionPatch(spec))
	v.goTo("catalog", "id", saved.ID)
	return err
}

func saveConnection(v *visit) error {
	old, err := v.Connections.Get(v.ctx, v.in, v.Get("id"))
	if err != nil {
		return err
	}
	saved, err := v.Connections.Save(v.ctx, v.in, old.ID, v.connectionPatch(old.ConnectionSpec))
	if err != nil || !saved.Enabled {
		return err
	}
	return v.sayHealth("The connection is saved", old.ID)
}
