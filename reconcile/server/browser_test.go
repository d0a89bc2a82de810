package server

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

// browserTab is a tab of a headless Chromium. Its test fails if the page logs an error that the
// test has not excused, or asks for anything outside its server.
type browserTab struct {
	t      testing.TB
	ctx    context.Context
	origin string

	mutex                        sync.Mutex
	requests, complaints, excuse []string
}

func findChromium(t testing.TB) string {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("CI") == "true" {
		t.Fatal("there is no chromium on PATH")
	}
	t.Skip("there is no chromium on PATH")
	return ""
}

// openBrowser leaves it to chromedp to turn off the sandbox, which it does only for root.
func openBrowser(t testing.TB, origin string, more ...chromedp.ExecAllocatorOption) *browserTab {
	t.Helper()
	program := findChromium(t)
	// Unlike t.TempDir, this does not fail a test if Chromium's crash handler is still writing there.
	home, err := os.MkdirTemp("", "chromium")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], more, []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(program), chromedp.Env("HOME="+home, "XDG_CONFIG_HOME="+home, "XDG_CACHE_HOME="+home),
		chromedp.DisableGPU, chromedp.WindowSize(1400, 1000), chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	})
	ctx, stop := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(stop)
	ctx, quit := chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(quit)
	return openBrowserTab(ctx, t, origin)
}

func openBrowserTab(browser context.Context, t testing.TB, origin string, options ...chromedp.ContextOption) *browserTab {
	t.Helper()
	tab := &browserTab{t: t, origin: origin}
	tab.ctx, _ = chromedp.NewContext(browser, append(options, chromedp.WithListener(tab.note))...)
	t.Cleanup(func() {
		_ = chromedp.Cancel(tab.ctx) // Unlike the end of its context, this lets Chromium remove its files.
		tab.audit()
	})
	tab.do(chromedp.Navigate(origin))
	return tab
}

func (b *browserTab) note(event any) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	switch event := event.(type) {
	case *network.EventRequestWillBeSent:
		b.requests = append(b.requests, event.Request.URL)
	case *log.EventEntryAdded:
		if event.Entry.Level != "verbose" {
			b.complaints = append(b.complaints, event.Entry.Text+" "+event.Entry.URL)
		}
	case *runtime.EventExceptionThrown:
		b.complaints = append(b.complaints, event.ExceptionDetails.Exception.Description)
	case *runtime.EventConsoleAPICalled:
		b.complaints = append(b.complaints, fmt.Sprint("console.", event.Type))
	}
}

func (b *browserTab) audit() {
	if b.asked("/ui/static/app.js") == 0 {
		b.t.Error("the test has not seen the page's requests")
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for _, url := range b.requests {
		if !strings.HasPrefix(url, b.origin+"/") || strings.Contains(url, api.TokenPrefix) {
			b.t.Errorf("the page asked for %s", url)
		}
	}
	for _, complaint := range b.complaints {
		if !slices.ContainsFunc(b.excuse, func(part string) bool { return strings.Contains(complaint, part) }) {
			b.t.Errorf("the console has: %s", complaint)
		}
	}
}

// asked counts the requests whose URL holds part.
func (b *browserTab) asked(part string) int {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return strings.Count(strings.Join(b.requests, "\n"), part)
}

func (b *browserTab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// value returns the value of an expression, as text. In it, all(selector) is a list of elements.
func (b *browserTab) value(expression string) string {
	b.t.Helper()
	script := `(async (all) => String(await (` + expression + `)))((selector) => [...document.querySelectorAll(selector)])`
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](script, chromedp.EvalAwaitPromise))
	if err != nil {
		b.t.Fatal(expression, ": ", err)
	}
	return value
}

func (b *browserTab) awaitThat(expression, want string, holds func(got, want string) bool) {
	b.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(b.value(expression), want); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("%s\nis   %q,\nwant %q", expression, b.value(expression), want)
		}
	}
}

func (b *browserTab) await(expression, want string) {
	b.t.Helper()
	b.awaitThat(expression, want, func(got, want string) bool { return got == want })
}

func scriptText(text string) string {
	quoted, _ := json.Marshal(text) // A text always encodes.
	return string(quoted)
}

func textsOf(selector string) string {
	return `all(` + scriptText(selector) + `).map((element) => element.innerText.replace(/\s+/g, " ").trim()).join(" | ")`
}

// shows waits until the elements of a selector have these texts, with " | " between them.
func (b *browserTab) shows(selector, texts string) {
	b.t.Helper()
	b.await(textsOf(selector), texts)
}

func (b *browserTab) mentions(selector string, parts ...string) {
	b.t.Helper()
	for _, part := range parts {
		b.awaitThat(textsOf(selector), part, strings.Contains)
	}
}

// press focuses the first element of a selector that has that text in it, and sends it keys.
func (b *browserTab) press(selector, text, keys string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`all(%s).filter((e) => e.textContent.includes(%s)).some((e) => (e.focus(), e.select?.(), true))`, scriptText(selector), scriptText(text)), "true")
	b.do(chromedp.KeyEvent(keys))
}

func (b *browserTab) activate(selector, text string) {
	b.t.Helper()
	b.press(selector, text, "\r")
}

func (b *browserTab) pick(menu, option string) {
	b.t.Helper()
	b.value(fmt.Sprintf(`Object.assign(all("select[name=%s]")[0], {value: %s}).dispatchEvent(new Event("change"))`, menu, scriptText(option)))
}

func (b *browserTab) signIn(token api.Token) {
	b.t.Helper()
	b.await(`all("#token").some((input) => input.value = `+scriptText(string(token))+`)`, "true")
	b.activate("#token", "")
}
