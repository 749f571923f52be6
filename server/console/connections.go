package console

import (
	"cmp"
	"slices"

	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/policy/company"
)

var connectionActions = actions{
	"connect": change(administer, connect, "The connection is added."),
	"store":   change(administer, storeSecret, "The secret is stored."),
	"remove":  change(administer, removeSecret, "The secret is removed."),
}

func showConnections(v *visit) (any, error) {
	set := v.in.Company.Tools()
	form, err := v.connectionForm(company.ConnectionSpec{})
	return struct {
		Connections paged[admin.Connection]
		Secrets     paged[secret]
		Form        connectionForm
	}{pageOf(v, "page", v.Connections.List(set), 50), pageOf(v, "secrets", secretsOf(set), 20), form}, err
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
