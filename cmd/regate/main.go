// Regate governs what AI agents may do with tools.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	_ "time/tzdata" // rules that name a time zone must decide alike on every host

	"github.com/spf13/cobra"

	"github.com/regate/regate/internal/manage/hooks"
	"github.com/regate/regate/internal/wire/client"
)

// errShown ends a command whose output already says what is wrong.
var errShown = errors.New("failed")

// failIf gives such a command its exit status.
func failIf(wrong bool) error {
	if wrong {
		return errShown
	}
	return nil
}

func main() { os.Exit(run()) }

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	a := &app{}
	ran, err := a.root().ExecuteContextC(ctx)
	if refused, ok := errors.AsType[*client.Refusal](err); ok && a.json {
		_ = printJSON(refused)
	}
	if err == nil {
		return 0
	}
	if status, isCommands := errors.AsType[exitStatus](err); isCommands {
		return int(status)
	}
	if !errors.Is(err, errShown) {
		fmt.Fprintln(os.Stderr, "regate:", plainLines(err.Error()))
	}
	if ran.Name() == hookCommand {
		return hooks.Deny
	}
	return 1
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "regate",
		Short: "Govern what AI agents may do with tools",
		Long: "regate decides each tool call with a Rego policy, records the decision, " +
			"and only then runs the call.\n\n" +
			"Commands find the service through REGATE_URL and REGATE_TOKEN, or else the local data folder.",
		Example: "  regate up .", Version: version(), SilenceUsage: true, SilenceErrors: true,
	}
	root.PersistentPreRun = func(c *cobra.Command, _ []string) {
		a.running = strings.TrimPrefix(c.CommandPath(), "regate ")
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.dataDir, "data", "", "the data folder (default: regate in the user's data folder)")
	flags.StringVar(&a.configFile, "config", os.Getenv(configVariable), "the configuration `file`, YAML or JSON")
	flags.BoolVar(&a.json, "json", false, "print JSON")
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, command.CommandPath())
	})
	addGroup(root, "Run the service", a.up(), a.serve(), a.runCommand(), a.take(), a.mcp(), a.hook(), a.console())
	addGroup(root, "Manage agents and their code", a.governance(), a.agent(), a.repo(), a.settings())
	addGroup(root, "Manage people and companies", a.token(), a.offboard(), a.companies())
	addGroup(root, "Connect other servers",
		a.connection(), a.catalog(), a.secret(), a.runtime(), a.importServers(), a.paperclip())
	addGroup(root, "Write rules for tools", a.profile(), a.rule(), a.tools(), a.policy(), a.bundle(), a.check())
	addGroup(root, "Try, approve and review calls", a.call(), a.explain(), a.approval(), a.audit())
	addGroup(root, "Look after the host", a.doctor(), a.backup(), a.restore())
	root.AddCommand(fixture())
	explainBuiltIns(root)
	hideBooleanValues(root)
	return root
}

// addGroup adds commands that the help lists together, under a title.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, command := range commands {
		command.GroupID = title
	}
	root.AddCommand(commands...)
}

// hideBooleanValues takes pflag's "[=true|false]" out of every command's help. pflag has no option for that.
func hideBooleanValues(root *cobra.Command) {
	const values = "[=true|false]"
	cobra.AddTemplateFunc("withoutBooleanValues", func(usages string) string {
		// Spaces take its place, so that the descriptions stay in one column.
		return strings.ReplaceAll(usages, values, strings.Repeat(" ", len(values)))
	})
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages", ".FlagUsages | withoutBooleanValues"))
}

// explainBuiltIns gives cobra's own commands an example, as ours have.
func explainBuiltIns(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for name, example := range map[string]string{
		"help":                  "regate help audit tail",
		"completion":            "source <(regate completion bash)",
		"completion bash":       "source <(regate completion bash)",
		"completion zsh":        "source <(regate completion zsh)",
		"completion fish":       "regate completion fish | source",
		"completion powershell": "regate completion powershell | Out-String | Invoke-Expression",
	} {
		if found, _, err := root.Find(strings.Fields(name)); err == nil {
			found.Example = "  " + example
		}
	}
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "unknown"
}
