package console

import (
	"cmp"
	"slices"

	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/policy/company"
)

var connectionActions = actions{
	"connect": change(administer, connect, "The connection is added."),
	"store": change(administer, func(v *visit) error {
		set := v.in.Company.Tools()
		request := admin.SecretRequest{Name: v.Get("secretName"), Value: v.r.PostForm.Get("secretValue")}
		old := cmp.Or(set.Secret(company.SecretRef{SecretName: request.Name}), &company.Secret{})
		return discard(v.Connections.SaveSecret(v.ctx, v.in, old.ID, request))
	}, "The secret is stored."),
}

func connect(v *visit) error {
	spec := company.ConnectionSpec{
		Name: v.Get("name"), ApplicationID: v.Get("application"), Transport: company.RemoteHTTP,
		TransportConfig: company.TransportConfig{URL: v.Get("url"), TemplateID: v.Get("template")},
		Sharing:         v.Get("sharing"),
	}
	if v.Get("template") != "" {
		spec.Transport = company.LocalStdio
	}
	if v.Get("secret") != "" {
		ref := company.CredentialRef{SecretRef: company.SecretRef{SecretID: v.Get("secret")}, Key: v.Get("key")}
		if ref.Key == "" && spec.Transport == company.RemoteHTTP {
			ref.Key, ref.Prefix = "Authorization", "Bearer "
		}
		spec.CredentialRefs = []company.CredentialRef{ref}
	}
	saved, err := v.Connections.Save(v.ctx, v.in, "", admin.PatchOf(spec))
	v.goTo("catalog", "id", saved.ID)
	return err
}

func showConnections(v *visit) (any, error) {
	set := v.in.Company.Tools()
	templates, err := v.Connections.Templates(v.ctx, v.in)
	if err != nil {
		return nil, err
	}
	data := struct {
		Connections                      paged[admin.Connection]
		Templates, Applications, Secrets []option
	}{Connections: pageOf(v, "page", v.Connections.List(set), 50)}
	for _, template := range templates {
		data.Templates = append(data.Templates, option{template.TemplateID, template.TemplateID})
	}
	for _, application := range company.Oldest(set.Applications) {
		data.Applications = append(data.Applications, option{application.ID, application.Name})
	}
	for _, secret := range company.Oldest(set.Secrets) {
		data.Secrets = append(data.Secrets, option{secret.ID, secret.Name})
	}
	return data, nil
}

var applicationActions = actions{
	"save": change(administer, func(v *visit) error {
		v.goTo("applications")
		patch := admin.PatchOf(map[string]string{"name": v.Get("name"), "description": v.Get("description")})
		return discard(v.Connections.SaveApplication(v.ctx, v.in, v.Get("id"), patch))
	}, "The application is saved."),
}

type application struct {
	*company.Application
	Connections []*company.Connection
}

func showApplications(v *visit) (any, error) {
	set := v.in.Company.Tools()
	var all []application
	connections := company.Oldest(set.Connections)
	for _, one := range company.Oldest(set.Applications) {
		isOther := func(c *company.Connection) bool { return c.ApplicationID != one.ID || c.Status == company.Archived }
		all = append(all, application{one, slices.DeleteFunc(slices.Clone(connections), isOther)})
	}
	return struct {
		Applications paged[application]
		Editing      *company.Application
	}{pageOf(v, "page", all, 50), cmp.Or(set.Applications[v.Get("id")], &company.Application{})}, nil
}
