package necve

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func FuzzScriptOutput(f *testing.F) {
	const engine = "id=0, dev=/dev/ve0, state=ONLINE, busId=0000:65:00.0, major=243, minor=0\n"
	for _, seed := range []string{engine, engine + "noise\n", engine[:30], "id=1,dev=/dev/ve1,state=\x1bOFF,busId=../x,major=1,minor=2\r\n"} {
		f.Add(seed)
	}
	root := f.TempDir()
	f.Fuzz(func(t *testing.T, output string) {
		first := &provider{root: root}
		facts, err := first.parse(output)
		if err != nil {
			return
		}
		if len(facts.Notes) > maxLineNotes || len(facts.Devices) > strings.Count(output, "\n") {
			t.Errorf("%q gives %+v", output, facts)
		}
		for _, device := range facts.Devices {
			if !filepath.IsAbs(device.Path) || device.Index < 0 || device.Healthy != (device.Reason == "") {
				t.Errorf("%q gives %+v", output, device)
			}
		}
		// A script that dies half way shows no device that its whole output lacks.
		cut, _ := first.parse(output[:len(output)/2])
		if count := len(cut.Devices); count > 0 && (count > len(facts.Devices) || !reflect.DeepEqual(cut.Devices, facts.Devices[:count])) {
			t.Errorf("half of %q gives %+v", output, cut.Devices)
		}
	})
}
