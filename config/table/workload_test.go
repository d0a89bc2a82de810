package table

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/clusterctl/clusterctl/config"
	"github.com/clusterctl/clusterctl/schema"
)

const cleanWorkload = "name,submit,duration,queue,user,priority,replicas,gang,cpu,memory,gpu,nec.com/ve,gpu_indexes,gpu_link,pool,require,placement,tags,ports,time_limit,max_wait\n" +
	`a,12.5,1h,nlp,ann,-2,3,false,0.5,4GiB,2,1,0 3,nvlink,fast,"node.rack == ""r1""",near far,x y,http=80 rpc:2,2d,0` + "\n" +
	"a,,,,,,,,,,0,,,,,,,,,,\n"

func mustReadJobs(t *testing.T, content string) []Job {
	t.Helper()
	jobs, warnings, err := ReadWorkload("jobs.csv", strings.NewReader(content))
	if err != nil || len(warnings) > 0 {
		t.Fatal(err, warnings)
	}
	return jobs.Jobs
}

func TestReadWorkload(t *testing.T) {
	condition, err := config.ParseCondition(`node.rack == "r1"`)
	if err != nil {
		t.Fatal(err)
	}
	full := schema.NewJobSpec()
	full.Queue, full.User, full.Priority, full.Replicas, full.Gang = "nlp", "ann", -2, 3, false
	full.Resources = schema.Amount{schema.CPU: 500, schema.Memory: 4 << 30, schema.GPU: 2000, "nec.com/ve": 1}
	full.GPUIndexes, full.GPULink, full.Pool = []int{0, 3}, schema.NVLinkOnly, "fast"
	full.Constraints, full.Placements, full.Tags = []schema.Placement{{Require: &condition}}, []schema.PlacementName{"near", "far"}, []schema.Tag{"x", "y"}
	full.Ports = map[schema.PortName]schema.PortRequest{"http": {Number: 80, Count: 1}, "rpc": {Count: 2}}
	full.TimeLimit, full.MaxWait = schema.Duration(48*time.Hour), new(schema.Duration(0))
	want := []Job{
		{Name: "a", Submit: schema.Duration(12500 * time.Millisecond), Duration: new(schema.Duration(time.Hour)), Spec: full},
		{Name: "a", Spec: schema.NewJobSpec()},
	}
	if diff := cmp.Diff(want, mustReadJobs(t, cleanWorkload)); diff != "" {
		t.Error(diff)
	}
}

var savedWorkloads = map[string]string{
	"BOM and CRLF":   "\ufeff" + strings.ReplaceAll(cleanWorkload, "\n", "\r\n"),
	"decimal commas": strings.NewReplacer(",", ";", ".5", ",5").Replace(cleanWorkload),
	"blank rows":     "Last week,,\n\n" + strings.ReplaceAll(cleanWorkload, "\n", ",,\n,,,\n\n"),
	"spellings":      strings.NewReplacer("time_limit", "Time Limit", "false", "FALSE", ",3,", ",3.0,", "nvlink", "NVLink", "1h", "1:00:00", "2d", "2-00:00:00", "12.5", "1.25E+01").Replace(cleanWorkload),
}

func TestWorkloadAsSpreadsheetsSaveIt(t *testing.T) {
	for name, content := range savedWorkloads {
		if diff := cmp.Diff(mustReadJobs(t, cleanWorkload), mustReadJobs(t, content)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

// submitColumns maps cells, which "|" separates, to their times.
var submitColumns = map[string]string{
	"90|1m|1d12h|.25|45355.5s":                                              "1m30s 1m 1d12h 250ms 12h35m55.5s",
	"2024-03-02|2024-02-28 23:00||2024/2/29T00:00:00.5":                     "2d1h 0s 0s 1h500ms",
	"2024-03-31T02:00:00+02:00|2024-03-31t00:00:01z|2024-03-30 20:00 -0430": "0s 1s 30m",
	"2024-03-31 02:00:00+02|2024-03-31 01:00:00 UTC":                        "0s 1h",
	"13.03.2024 9:00|3/14/2024 1:30 pm|3/3/2024 12:00:00 AM":                "10d9h 11d13h30m 0s",
}

func withSubmits(cells string) string {
	return "name,submit\na," + strings.ReplaceAll(cells, "|", "\na,")
}

func TestSubmitTimes(t *testing.T) {
	for cells, want := range submitColumns {
		var got []string
		for _, job := range mustReadJobs(t, withSubmits(cells)) {
			got = append(got, job.Submit.String())
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %s, want %s", cells, got, want)
		}
	}
}

func TestWorkloadWarnings(t *testing.T) {
	for content, want := range map[string]string{
		"name,submit,duration,gpus\na,0,1,2": `jobs.csv, row 1, column "gpus": the column is unknown, and is ignored; did you mean "gpu"?`,
		withSubmits("1700000000|1700000060"): "Unix times",
		withSubmits("45355|45356"):           "numbers for dates",
	} {
		jobs, warnings, err := ReadWorkload("jobs.csv", strings.NewReader(content))
		if err != nil || len(jobs.Jobs) == 0 || len(warnings) != 1 || !strings.Contains(warnings[0], want) {
			t.Errorf("%q: want %q, got %q and %v", content, want, warnings, err)
		}
	}
}

var refusedWorkloads = map[string]string{
	withSubmits("2024-01-01|5"):                      `row 3, column "submit": this is seconds or a duration, and row 2 has a timestamp`,
	withSubmits("5|2024-01-01"):                      "row 2 has seconds",
	withSubmits("2024-01-01|2024-01-01 10:00Z"):      "row 2 has a timestamp without a time zone",
	withSubmits("13/01/2024|01/02/2024"):             `row 3, column "submit": "01/02/2024" can be read two ways`,
	withSubmits("13/01/24"):                          "no year of four digits",
	withSubmits("2024-02-30"):                        "not a timestamp",
	withSubmits("2024-01-01 10:00 EST"):              "not a timestamp",
	withSubmits("2024-01-01|0001-01-01"):             "span more than 100 years",
	withSubmits("45355.375|45356"):                   "numbers for dates",
	withSubmits("-1"):                                "not a time",
	"name,submit_time,duration\na,5,5":               `there is no column "submit"`,
	"name,duration\na,1:30":                          `column "duration": "1:30" is not a time`,
	"name,duration\na,1e99":                          "not a time",
	"name;duration\na;3.600":                         "thousands or a fraction",
	"name,duration\na,1\nTotal,1":                    "a sum of other rows",
	"name,replicas\na,1.5":                           "not a whole number",
	"name,replicas\na,6000000\nb,6000000":            `row 3, column "replicas": a workload has at most 10000000 tasks`,
	"name,task_durations\na,1h 30m":                  "there are 2, and replicas is 1",
	"name,task_durations\na,soon":                    `or "never"`,
	"name,declared\na,true":                          `neither "current" nor "former"`,
	"name,declared\na,current\na,current":            "row 2 is the current run",
	"name,constraints\na,[]x":                        "more follows",
	`name,constraints` + "\n" + `a,"[{""near"":1}]"`: `unknown field "near"`,
	"name,gang\na,maybe":                             "neither true nor false",
	"name,memory\na,512":                             "needs a unit",
	"name,gpu_indexes\na,\"0,1\"":                    "not a GPU's index",
	"name,tags\na,\"x,y\"":                           "only spaces",
	"name,ports\na,8080":                             "not a port",
	"name,ports\na,http=0":                           "not a port",
	"name,ports\na,http http=80":                     "given twice",
	"name,require\na,node.rack ==":                   `row 2, column "require"`,
	"name,time_limit\na,0":                           "must be above 0",
	"name,require\na,node.gpu_model == \"A100\"x":    "double each quote",
}

func TestRefusedWorkloads(t *testing.T) {
	for content, want := range refusedWorkloads {
		_, _, err := ReadWorkload("jobs.csv", strings.NewReader(content))
		if err == nil || !strings.HasPrefix(err.Error(), "jobs.csv, row ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: want %q, got %v", content, want, err)
		}
	}
}

func TestWorkloadPastTheRowLimit(t *testing.T) {
	_, _, err := ReadWorkload("jobs.csv", strings.NewReader("name\n"+strings.Repeat("a\n", maxJobs+1)))
	if err == nil || !strings.Contains(err.Error(), "the limit is 1000000 rows") {
		t.Error(err)
	}
}

func FuzzReadWorkload(f *testing.F) {
	for _, content := range savedWorkloads {
		f.Add(content)
	}
	for content := range refusedWorkloads {
		f.Add(content)
	}
	for cells := range submitColumns {
		f.Add(withSubmits(cells))
	}
	f.Fuzz(func(t *testing.T, content string) {
		jobs, messages, err := ReadWorkload("jobs.csv", strings.NewReader(content))
		if err != nil {
			messages = append(messages, err.Error())
		}
		if strings.ContainsAny(strings.Join(messages, ""), "\x1b\r\n") {
			t.Errorf("unsafe for a terminal: %q", messages)
		}
		for _, job := range jobs.Jobs {
			if job.Submit < 0 || job.Duration != nil && *job.Duration < 0 {
				t.Errorf("a negative time in %+v", job)
			}
		}
	})
}

// FuzzTimes holds that a time which is read is read the same from its plainest spelling.
func FuzzTimes(f *testing.F) {
	for cells := range submitColumns {
		for cell := range strings.SplitSeq(cells, "|") {
			f.Add(cell)
		}
	}
	f.Fuzz(func(t *testing.T, cell string) {
		commas := &sheet{separator: ','}
		if duration, err := commas.duration(cell); err == nil {
			if again, err := commas.duration(duration.String()); again != duration {
				t.Errorf("%s became %s: %v", duration, again, err)
			}
		}
		if !datePattern().MatchString(cell) {
			return
		}
		if moment, _, err := parseTimestamp(cell); err == nil {
			if again, _, err := parseTimestamp(moment.Format(time.RFC3339Nano)); !again.Equal(moment) {
				t.Errorf("%s became %s: %v", moment, again, err)
			}
		}
	})
}
