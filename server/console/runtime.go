package console

import (
	"cmp"

	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/source/connections"
)

var runtimeActions = actions{
	"stop": change(administer, func(v *visit) error {
		return discard(v.Runtime.StopSlot(v.ctx, v.in, v.Get("slot"), false))
	}, "The slot is stopped. The next call starts it again."),
	"restart": change(administer, func(v *visit) error {
		return discard(v.Runtime.StopSlot(v.ctx, v.in, v.Get("slot"), true))
	}, "The slot is restarted."),
}

func showRuntime(v *visit) (any, error) {
	health, err := v.Runtime.Health(v.ctx, v.in)
	slots, slotsErr := v.Runtime.Slots(v.ctx, v.in)
	return struct {
		*admin.RuntimeHealth
		Slots paged[connections.Slot]
	}{health, pageOf(v, "page", slots, 50)}, cmp.Or(err, slotsErr)
}

var exampleActions = actions{
	"install": change(administer, func(v *visit) error {
		return discard(v.Examples.Install(v.ctx, v.in, admin.ExampleID))
	}, "The example is installed."),
	"smoke": change(administer, func(v *visit) error {
		smoke, err := v.Examples.Smoke(v.ctx, v.in, admin.ExampleID, admin.SmokeRequest{})
		if err != nil {
			return err
		}
		return v.carry(smoke)
	}, ""),
}

func showExample(v *visit) (any, error) {
	v.Result = carried[admin.Smoke](v)
	return v.Examples.List(v.in.Company.Tools())[0], nil
}

func showBundle(v *visit) (any, error) { return v.Bundles.Status(v.ctx), nil }
