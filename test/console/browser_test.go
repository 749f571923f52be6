package console_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	h "github.com/regate/regate/test/harness"
)

// browser is one Chromium, used as a person uses it: by the labels and the words on the page.
type browser struct {
	t    *testing.T
	ctx  context.Context
	base string
}

func chromium(t *testing.T) string {
	for _, name := range []string{os.Getenv("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Fatal("Chromium is missing; install it (on Debian: apt-get install chromium), or name it in CHROMIUM")
	return ""
}

// browse fails the test at an exception in the page, or at anything that the content security policy blocks.
func browse(t *testing.T, base string, more ...chromedp.ExecAllocatorOption) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium(t)), chromedp.DisableGPU, chromedp.StartTimeout(h.Patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), append(options, more...)...)
	ctx, cancel := chromedp.NewContext(allocator)
	h.Check(t, chromedp.Do(ctx))
	messages, ended := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(ended)
		for message, err := range messages {
			if err == nil && (message.IsException() || message.Source == "security") {
				t.Errorf("the page reports: %s", message)
			}
		}
	}()
	dialogs := chromedp.Events(ctx, page.JavascriptDialogOpening)
	go func() {
		for range dialogs { // a dialog that stays open fails the test's next step
			_, _ = chromedp.Call(ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true})
		}
	}()
	t.Cleanup(func() {
		cancel()
		stop()
		<-ended
	})
	b := &browser{t, ctx, base}
	b.look("light", desktop)
	return b
}

func run[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, h.Patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	h.Check(b.t, err)
	return result
}

func evaluate[T any](b *browser, expression string, values ...any) T {
	b.t.Helper()
	for i, value := range values {
		values[i] = string(h.Encode([]any{value})) + "[0]"
	}
	if len(values) > 0 {
		expression = fmt.Sprintf(expression, values...)
	}
	return run(b, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

const desktop, phone = 1360, 390

func (b *browser) look(scheme string, width int64) {
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	h.Check(b.t, err)
	run(b, chromedp.EmulateViewport(width, 820))
}

// arrive does something that loads a page, and returns that page's status.
func (b *browser) arrive(action chromedp.Action[chromedp.Void]) int {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, h.Patience)
	defer cancel()
	response, err := chromedp.RunResponse(ctx, action)
	h.Check(b.t, err)
	return int(response.Status)
}

func (b *browser) open(path string) int {
	b.t.Helper()
	return b.arrive(chromedp.Navigate(b.base + path))
}

// back returns once the earlier page has been loaded anew, also where the browser had kept it.
func (b *browser) back() {
	b.t.Helper()
	left := evaluate[float64](b, `(history.back(), performance.timeOrigin)`)
	b.awaitTrue(fmt.Sprintf(`performance.timeOrigin > %f + 1 && document.readyState === "complete"`, left))
}

// awaitTrue outlasts the loading of pages.
func (b *browser) awaitTrue(expression string) {
	b.t.Helper()
	h.Eventually(b.t, expression, func() bool {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](expression))
		return err == nil && holds
	})
}

func (b *browser) signIn(token string) {
	b.t.Helper()
	b.open("/")
	b.fill("Token", token)
	b.follow("Sign in")
}

const findControl = `[...document.querySelectorAll("a, button, summary, [type=checkbox]")]
	.find((e) => e.checkVisibility() &&
		((e.ariaLabel ?? e.innerText).trim() + " ").replace(/\s/g, " ").startsWith(%s + " "))`

// readOn skips the moment in which the answer to a form takes no click.
const readOn = `document.getAnimations().forEach((animation) => animation.finish());`

// clicking is a real click on the first link or button whose words start so.
func (b *browser) clicking(words string) chromedp.Action[chromedp.Void] {
	b.t.Helper()
	at := evaluate[[]float64](b, `(() => {
		`+readOn+`
		const control = `+findControl+`;
		control?.scrollIntoView({block: "center"});
		const box = control?.getClientRects()[0];
		return box ? [box.x + box.width / 2, box.y + box.height / 2] : [];
	})()`, words)
	if len(at) == 0 {
		b.t.Fatalf("nothing to click is called %q in:\n%s", words, b.text("body"))
	}
	return chromedp.MouseClickXY(at[0], at[1])
}

func (b *browser) click(words string) {
	b.t.Helper()
	run(b, b.clicking(words))
}

// follow clicks what loads a page, and returns the page's text.
func (b *browser) follow(words string) string {
	b.t.Helper()
	b.arrive(b.clicking(words))
	return b.text("main")
}

const findField = `[...document.querySelectorAll("label")]
	.find((e) => e.firstElementChild.innerText.startsWith(%s))?.control`

// fill sets fields, of labels and values in turn.
func (b *browser) fill(fields ...string) {
	b.t.Helper()
	for i := 0; i < len(fields); i += 2 {
		if !evaluate[bool](b, `((field, value) => {
			if (!field?.checkVisibility()) return false;
			field.value = field.options ? [...field.options].find((o) => o.text.startsWith(value)).value : value;
			return field.dispatchEvent(new Event("input", {bubbles: true}));
		})(`+findField+`, %s)`, fields[i], fields[i+1]) {
			b.t.Fatalf("no field is labelled %q in:\n%s", fields[i], b.text("body"))
		}
	}
}

func (b *browser) value(label string) string {
	b.t.Helper()
	return evaluate[string](b, `((field) => field.selectedOptions?.[0].text ?? field.value)(`+findField+`)`, label)
}

func (b *browser) text(selector string) string {
	b.t.Helper()
	return evaluate[string](b, `[...document.querySelectorAll(%s)].map((e) => e.innerText).join("\n")`, selector)
}

// tabThrough reports each control that Tab does not reach, or that does not show its focus within the window.
func (b *browser) tabThrough(name string) {
	b.t.Helper()
	stops := evaluate[int](b, `(() => {
		document.querySelectorAll("details").forEach((e) => (e.removeAttribute("name"), (e.open = true)));
		const controls = [...document.querySelectorAll("a, button, input, select, summary, textarea")];
		window.unreached = new Set(controls.filter((e) => e.checkVisibility()));
		addEventListener("keyup", () => {
			const e = document.activeElement, box = e.getBoundingClientRect();
			const isInSight = box.right > 0 && box.left < innerWidth && box.bottom > 0 && box.top < innerHeight;
			if (isInSight && getComputedStyle(e).outlineStyle !== "none") unreached.delete(e);
		});
		const partsOfATime = 7;
		return unreached.size + partsOfATime * document.querySelectorAll("[type=datetime-local]").length;
	})()`)
	const scrollingBoxes = 5 // which Tab may stop at too
	run(b, chromedp.KeyEvent(strings.Repeat(kb.Tab, stops+scrollingBoxes)))
	for _, control := range evaluate[[]string](b, `[...unreached].map((e) => e.outerHTML.slice(0, 200))`) {
		b.t.Errorf("%s: the keyboard does not get to %s", name, control)
	}
}

// inspect reports serious and critical axe-core violations, and a page or a list that scrolls sideways.
// With SCREENSHOTS set to a folder, it saves a picture there too.
func (b *browser) inspect(name string) {
	b.t.Helper()
	if !evaluate[bool](b, `"axe" in window`) {
		evaluate[chromedp.Void](b, h.Read(b.t, h.NodeModule(b.t, "axe-core/axe.min.js")))
	}
	violations := evaluate[[]string](b, readOn+`axe
		.run({resultTypes: ["violations"], rules: {"target-size": {enabled: true}}}).then(({violations}) => violations
		.filter((v) => ["serious", "critical"].includes(v.impact))
		.map((v) => v.id + ": " + v.nodes[0].html + " " + v.nodes[0].failureSummary))`)
	for _, violation := range violations {
		b.t.Errorf("%s: %s", name, violation)
	}
	if evaluate[bool](b, `document.documentElement.scrollWidth > innerWidth`) {
		b.t.Errorf("%s is wider than the window", name)
	}
	overflows := `[...document.querySelectorAll("table:not(.matrix)")]
		.some(({parentElement: e}) => e.scrollWidth > e.clientWidth)`
	if evaluate[bool](b, overflows) {
		b.t.Errorf("%s has a table that scrolls sideways", name)
	}
	if folder := os.Getenv("SCREENSHOTS"); folder != "" {
		evaluate[chromedp.Void](b, "scrollTo(0, 0)")
		h.Check(b.t, os.WriteFile(filepath.Join(folder, name+".png"), run(b, chromedp.FullScreenshot(100)), 0o644))
	}
}
